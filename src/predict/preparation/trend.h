// The level of a series as it moves with time: a structural model, fitted by Kalman's filter.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

class Archive;

/// With time as a share of the known span, and values standardised, the level is a line whose slope
/// may walk at random, plus a deviation that walks too and may be drawn back to the line.
struct TrendSettings {
  double noise = 1;           ///< The variance of one row around the level.
  double slope_variance = 0;  ///< A priori.
  double slope_walk = 0;      ///< The variance that the slope gains over the span,
  double level_walk = 0;      ///< and that the deviation would gain without reversion.
  double reversion = 0;       ///< The rate at which the deviation decays.
};

class Trend {
 public:
  /// What the fit found out about the known rows.
  struct Findings {
    std::vector<double> left_out;  ///< The level at each row, as the other rows have it.
    double log_likelihood = 0;     ///< Of the values, in their own units.
    bool is_fitted = false;        ///< Whether there were times enough, and values that differ.
    bool is_significant = false;   ///< Whether a moving level does clearly better than a constant.
    bool is_material = false;      ///< Whether it also moves enough to matter beside the noise.
  };

  /// The mean and then the covariance of the line, the slope and the deviation.
  using End = std::array<double, 12>;

  Trend() = default;
  /// Takes the settings of highest likelihood, the simplest unless others are clearly better.
  Trend(std::span<const double> times, std::span<const double> values, Findings& findings);

  /// The level, less the known values' mean.
  [[nodiscard]] double level(double time) const;
  /// How much less sure the level is than a known row's left-out one, as a variance.
  [[nodiscard]] double added_variance(double time) const;
  /// Of the levels at two times beyond the same end of the known ones; otherwise 0.
  [[nodiscard]] double correlation(double first, double second) const;

  void store(Archive& archive);

 private:
  [[nodiscard]] double position(double time) const { return (time - start_) / span_; }

  double start_ = 0;
  double span_ = 1;
  double unit_ = 0;  ///< The values' spread.
  TrendSettings settings_;
  std::vector<double> positions_;
  std::vector<double> levels_;
  double left_out_variance_ = 0;
  std::array<End, 2> ends_{};  ///< For the past, with time reversed, and for the future.
};

}  // namespace posterity
