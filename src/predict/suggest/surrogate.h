// What the search needs of a model of the results.
#pragma once

#include <memory>

#include "predict/suggest/rows.h"
#include "predict/suggest/space.h"

namespace posterity::suggestion {

/// The finished trials that a model learns from. Lower losses are better, and come first.
struct Observations {
  Matrix points;
  std::vector<double> losses;  ///< From 0 for the best result to 1 for the worst.
};

/// The probability outside a `Forecast`'s interval, on each side.
inline constexpr double forecast_tail = 0.05;

class Surrogate {
 public:
  virtual ~Surrogate() = default;

  /// For each point, the logarithm of its expected improvement.
  [[nodiscard]] virtual std::vector<double> scores(MatrixView points) const = 0;
  /// Moves the coordinates of the `free` numbers to a nearby maximum of the score, in their ranges.
  virtual void refine(std::span<const Dimension> free, Point& point, Random& random) const = 0;
  /// Takes trials at these points to be running, so that others are sought elsewhere.
  virtual void await(MatrixView points) = 0;
  /// From now on an improvement is one on the best that is expected at any of these points.
  virtual void aim(MatrixView points) = 0;

  /// Of the loss, whatever is awaited. The chance is that of a loss below 0.
  [[nodiscard]] virtual std::vector<Forecast> forecasts(MatrixView points) const = 0;
  /// Their medians, or something as near and cheaper.
  [[nodiscard]] virtual std::vector<double> centres(MatrixView points) const = 0;
};

/// The most trials that each learns from.
inline constexpr Index max_process_trials = 1000;
inline constexpr Index max_network_trials = 200;

[[nodiscard]] std::unique_ptr<Surrogate> fit_process(const Space& space,
                                                     const Observations& observations,
                                                     Random random);
[[nodiscard]] std::unique_ptr<Surrogate> fit_network(const Observations& observations);

/// Throws InputError if the space has more coordinates than the network takes.
void check_network_fits(const Space& space);

}  // namespace posterity::suggestion
