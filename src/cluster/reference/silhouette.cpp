#include "cluster/reference/silhouette.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace posterity::engines {

std::vector<Index> rows_for_pairs(Index rows, Random random) {
  constexpr Index most = 2000;
  std::vector<Index> chosen;
  for (Index i = 0; i < rows; ++i) {
    if (random.below(rows - i) < most - std::ssize(chosen)) chosen.push_back(i);
  }
  return chosen;
}

double silhouette(MatrixView points, std::span<const int> labels, std::span<const Index> rows) {
  // With the rows in order of cluster, each sum of distances is over one run.
  std::vector<Index> order(rows.begin(), rows.end());
  std::ranges::stable_sort(order, {}, [&](Index i) { return labels[i]; });
  const Index size = std::ssize(order);
  std::vector<Index> borders;
  Matrix columns(points.cols(), size);
  for (Index i = 0; i < size; ++i) {
    if (i == 0 || labels[order[i]] != labels[order[i - 1]]) borders.push_back(i);
    for (Index j = 0; j < points.cols(); ++j) columns(j, i) = points(order[i], j);
  }
  const Index count = std::ssize(borders);
  if (count < 2 || count == size) return NAN;
  borders.push_back(size);

  double total = 0;
  std::vector<double> distances(size);
  for (Index i = 0; i < size; ++i) {
    std::ranges::fill(distances, 0);
    for (Index j = 0; j < columns.rows(); ++j) {
      const std::span<const double> column = columns.row(j);
      const double own = column[i];
      for (Index k = 0; k < size; ++k) distances[k] += (column[k] - own) * (column[k] - own);
    }
    for (double& distance : distances) distance = std::sqrt(distance);
    double within = 0;
    double between = std::numeric_limits<double>::infinity();
    bool alone = false;
    for (Index c = 0; c < count; ++c) {
      const auto members = static_cast<double>(borders[c + 1] - borders[c]);
      const double sum =
          std::reduce(distances.begin() + borders[c], distances.begin() + borders[c + 1]);
      if (i < borders[c] || i >= borders[c + 1]) {
        between = std::min(between, sum / members);
      } else {
        alone = members == 1;
        within = alone ? 0 : sum / (members - 1);
      }
    }
    if (!alone && within != between) total += (between - within) / std::max(within, between);
  }
  return total / static_cast<double>(size);
}

}  // namespace posterity::engines
