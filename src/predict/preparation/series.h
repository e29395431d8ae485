// Values along time, gathered by their moments.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// Rows at one time share a point, and so do neighbouring times where there are too many.
struct Series {
  struct Point {
    double time = 0;
    double mean = 0;
    double count = 0;
  };

  /// Rows whose time is NaN are left out.
  Series(std::span<const double> times, std::span<const double> values, Index max_points);

  std::vector<Point> points;    ///< By rising time.
  std::vector<Index> point_of;  ///< For each row; negative for one without a time.
  double rows = 0;
  double scatter = 0;  ///< The sum of squares within the points.
};

/// The period of the one cycle that stands far out of the series' spectrum, if any does. It is seen
/// at least four times over.
[[nodiscard]] std::optional<double> find_period(const Series& series);

}  // namespace posterity
