// The columns that a time stands for: its place in the day, the week, the month and the year.
#pragma once

#include <cstdint>
#include <vector>

#include "posterity/data_set.h"

namespace posterity {

class Archive;

/// One column made from a column of times, which are seconds since 1970.
struct TimeFeature {
  enum Kind : std::uint8_t {
    phase,  ///< The share of the period that has passed.
    sine,
    cosine,
    weekday,       ///< A category, with Monday at 0.
    day_of_month,  ///< From 1.
    month,         ///< A category, with January at 0.
  };

  Index column = 0;
  Kind kind = phase;
  double period = 1;  ///< In seconds.

  [[nodiscard]] bool is_category() const { return kind == weekday || kind == month; }
  /// NaN gives NaN.
  [[nodiscard]] double operator()(double time) const;
  void store(Archive& archive);
};

/// The phase, and its first two harmonics.
[[nodiscard]] std::vector<TimeFeature> cycle_features(Index column, double period);

/// Those of the calendar's cycles that a column's times are fine enough to show, and long enough to
/// tell from a trend.
[[nodiscard]] std::vector<TimeFeature> calendar_features(MatrixView inputs, Index column);

}  // namespace posterity
