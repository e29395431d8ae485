#include "cluster/networks/rows/examples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace posterity {

MixtureDraw draw_row_table(const RowSettings& settings, Index rows, Random& random) {
  const Index columns =
      settings.min_columns + random.below(settings.card.max_columns - settings.min_columns + 1);
  MixtureDraw draw = sample(settings.prior, rows, columns, random);
  if (settings.card.max_missing > 0) {
    const double share = random.uniform(0, settings.card.max_missing);
    blank_cells(draw.points, share, random);
  }
  return draw;
}

std::vector<int> labels_from_origin(const UnitBox& box, const MixtureDraw& draw) {
  std::vector<double> nearest(draw.num_components, INFINITY);
  for (Index i = 0; i < draw.points.rows(); ++i) {
    double square = 0;
    int observed = 0;
    for (Index j = 0; j < draw.points.cols(); ++j) {
      if (std::isnan(draw.points(i, j))) continue;
      square += std::pow(box(draw.points(i, j), j), 2);
      ++observed;
    }
    // The mean over observed cells, so that a row is not nearer for lacking some.
    nearest[draw.labels[i]] = std::fmin(nearest[draw.labels[i]], square / observed);
  }
  std::vector<int> order(draw.num_components);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int c) { return nearest[c]; });
  std::vector<int> renamed(order.size());
  for (int rank = 0; rank < draw.num_components; ++rank) renamed[order[rank]] = rank;
  std::vector<int> labels = draw.labels;
  for (int& label : labels) label = renamed[label];
  return labels;
}

}  // namespace posterity
