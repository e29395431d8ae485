// What the fits are given of time, and what is taken from the target before they see it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/panels.h"
#include "predict/preparation/calendar.h"
#include "predict/preparation/trend.h"
#include "transform/warp.h"

namespace posterity {

/// The scale on which a trend adds to the target: the target's own, or its logarithm. A value z on
/// it is the target units.centre + units.spread * undo(z).
struct TrendScale {
  Units units;
  bool is_logarithm = false;
  double top = 0;  ///< Past this value growth goes on in a line, so that none overflows.

  [[nodiscard]] double operator()(double y) const;
  [[nodiscard]] double undo(double z) const;
  void store(Archive& archive);
};

/// Every time gives calendar columns, and is itself held within its known range. A numeric target
/// may also follow one of the times with cycles of any length, and with a trend: one for the whole
/// table, and one more for each series in it, such as each shop's. The fits then learn the target
/// less the trend, which alone is carried past the known times. Without a time, a column that
/// numbers the rows in turn may have the cycles and the trend.
class Timeline {
 public:
  /// What the trend adds to a row's answer, on its scale.
  struct Shift {
    double mean = 0;
    double variance = 0;
  };

  Timeline() = default;
  /// Rewrites `known` as the fits take it. The rows are in random order, and their targets are not
  /// all equal.
  explicit Timeline(DataSet& known);

  [[nodiscard]] Matrix apply(MatrixView inputs) const;

  /// Empty without a trend.
  [[nodiscard]] const std::optional<TrendScale>& scale() const { return scale_; }
  [[nodiscard]] Shift shift(std::span<const double> row) const;
  /// Of two rows' shifts.
  [[nodiscard]] double covariance(std::span<const double> first,
                                  std::span<const double> second) const;

  /// Adds the number of columns that it appends to `columns`.
  void store(Archive& archive, Index& columns);

 private:
  /// The values that a time may take as an input. They are one value if the trend stands in for it.
  struct Range {
    Index column = 0;
    double first = 0;
    double last = 0;

    void store(Archive& archive);
  };

  /// `given` with the calendar's columns.
  [[nodiscard]] DataSet expanded(const DataSet& given) const;
  void choose_clock(const DataSet& given, const Panel& targets);
  void find_cycles(const DataSet& given, const Panel& targets);
  /// Returns the targets less the trend, or nothing if there is none.
  std::vector<double> find_trend(const DataSet& given);
  void find_series_trends(const DataSet& given, std::span<const double> residuals,
                          std::vector<double>& levels);
  [[nodiscard]] const Trend* series_trend(std::span<const double> row) const;

  std::vector<Range> ranges_;
  std::vector<TimeFeature> features_;
  Index clock_ = 0;  ///< The column of the time that the trend follows.
  std::optional<TrendScale> scale_;
  Trend trend_;
  Index series_column_ = 0;
  std::vector<std::pair<double, Trend>> series_;  ///< By rising code.
};

}  // namespace posterity
