// The plots of a clustering.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/report/story.h"
#include "plot/svg.h"

namespace posterity {

/// The rows that plots show: all, or about 2,500 at random with some from every cluster.
[[nodiscard]] std::vector<Index> rows_to_plot(const Story& story);

/// How a column's values are placed in a plot: a skewed one's on a log scale.
struct ColumnScale {
  ColumnScale(const Story& story, Index j);

  [[nodiscard]] double operator()(double value) const {
    return log_shift ? std::log10(value + *log_shift) : value;
  }

  std::string title;
  std::optional<double> log_shift;  ///< As in `Axis`. It gives 0 a place.
};

/// One coordinate for each plotted row; NaN where it has none.
struct Coordinate {
  std::string name;
  std::vector<double> values;
  bool has_units = true;
  std::optional<double> log_shift = std::nullopt;
};

struct View {
  Coordinate x;
  Coordinate y;
};

/// Whether the table has two measurements, or is only one.
[[nodiscard]] bool has_pair(const Story& story);
/// For such a table: the two that together separate the clusters best. A lone one is spread out at
/// random.
[[nodiscard]] View best_pair(const Story& story, const std::vector<Index>& rows);

/// A projection takes no more columns than these, the most separating.
inline constexpr Index max_projected_columns = 200;

/// The plane through the columns in which the clusters' centres lie furthest apart, measured in
/// standard deviations within clusters. A category enters by its commonest levels' indicators, and
/// a missing cell stands at its cluster's centre. Where answers repeat, rows are jittered.
[[nodiscard]] View projection(const Story& story, const std::vector<Index>& rows);

[[nodiscard]] std::string scatter_svg(const Story& story, const std::vector<Index>& rows,
                                      const View& view);
[[nodiscard]] std::string count_svg(const Story& story);
/// Column j's histogram, or for a category a bar for each level, stacked by cluster.
[[nodiscard]] std::string histogram_svg(const Story& story, Index j);

}  // namespace posterity
