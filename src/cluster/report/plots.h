// The plots of a clustering.
#pragma once

#include <string>
#include <vector>

#include "cluster/report/story.h"
#include "plot/svg.h"

namespace posterity {

/// The rows that plots show: all, or about 2,500 at random with some from every cluster.
[[nodiscard]] std::vector<Index> rows_to_plot(const Story& story);

/// One coordinate for each plotted row; NaN where it has none.
struct Coordinate {
  std::string name;
  std::vector<double> values;
  bool has_units = true;
};

struct View {
  Coordinate x;
  Coordinate y;
};

/// The two columns that together separate the clusters best. A lone column is spread out at random.
[[nodiscard]] View best_pair(const Story& story, const std::vector<Index>& rows);

/// The plane through all columns in which the clusters' centres lie furthest apart, measured in
/// standard deviations within clusters. A missing cell stands at its expected value.
[[nodiscard]] View projection(const Story& story, const std::vector<Index>& rows);

[[nodiscard]] std::string scatter_svg(const Story& story, const std::vector<Index>& rows,
                                      const View& view);
[[nodiscard]] std::string count_svg(const Story& story);
/// Column j's histogram, stacked by cluster.
[[nodiscard]] std::string histogram_svg(const Story& story, Index j);

}  // namespace posterity
