// Rising transformations that bring a column or a target closer to a bell curve.
#pragma once

#include <cmath>
#include <span>
#include <vector>

namespace posterity {

/// Takes numbers of any size and offset to units in which the bulk is about standard.
struct Units {
  double centre = 0;
  double spread = 1;

  /// From rising values that are not all equal.
  [[nodiscard]] static Units of(std::span<const double> sorted);
  /// Limited to 1e12 either way.
  [[nodiscard]] double operator()(double x) const;
};

/// asinh((x - centre) / width). With its centre below the data it acts as a logarithm, above them
/// as a mirrored one, and among them it draws in both tails. The default is nearly linear.
struct Warp {
  double centre = 0;
  double width = 40;

  [[nodiscard]] double operator()(double x) const {
    const double t = (x - centre) / width;
    return std::copysign(std::log(std::abs(t) + std::sqrt(t * t + 1)), t);
  }
  [[nodiscard]] double derivative(double x) const {
    return 1 / std::sqrt((x - centre) * (x - centre) + width * width);
  }
  [[nodiscard]] double inverse(double z) const { return centre + width * std::sinh(z); }
};

/// The warps worth trying on rising values in their `Units`. The first is the default.
[[nodiscard]] std::vector<Warp> candidate_warps(std::span<const double> sorted);

/// The position of the candidate under which a normal distribution fits the values best, or 0
/// unless it is clearly better than the first.
[[nodiscard]] int most_normal(std::span<const Warp> warps, std::span<const double> sorted);

/// The mean of ln derivative over rising values, from some evenly spaced ones.
[[nodiscard]] double mean_log_derivative(const Warp& warp, std::span<const double> sorted);

}  // namespace posterity
