#include "metrics/matching.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>

namespace posterity {
namespace {

// The Hungarian method by shortest augmenting paths. Each of the `few` is added in turn, and the
// prices keep every reduced cost at or above zero, so Dijkstra's search finds its cheapest path.
// Returns the partner of each of the `many`, or -1.
template <class Cost>
std::vector<int> partners_of_many(int few, int many, Cost cost) {
  constexpr double far = std::numeric_limits<double>::infinity();
  const int root = many;  // A spare node, at which each search starts.
  std::vector<int> partner(many + 1, -1);
  std::vector<int> previous(many + 1);
  std::vector<double> few_price(few);
  std::vector<double> many_price(many + 1);
  for (int newcomer = 0; newcomer < few; ++newcomer) {
    std::vector<double> distance(many + 1, far);
    std::vector<bool> reached(many + 1);
    partner[root] = newcomer;
    int node = root;
    while (partner[node] >= 0) {
      reached[node] = true;
      const int from = partner[node];
      int nearest = -1;
      for (int j = 0; j < many; ++j) {
        if (reached[j]) continue;
        const double reduced = cost(from, j) - few_price[from] - many_price[j];
        if (reduced < distance[j]) {
          distance[j] = reduced;
          previous[j] = node;
        }
        if (nearest < 0 || distance[j] < distance[nearest]) nearest = j;
      }
      const double step = distance[nearest];
      for (int j = 0; j <= many; ++j) {
        if (reached[j]) {
          few_price[partner[j]] += step;
          many_price[j] -= step;
        } else {
          distance[j] -= step;
        }
      }
      node = nearest;
    }
    for (; node != root; node = previous[node]) partner[node] = partner[previous[node]];
  }
  partner.pop_back();
  return partner;
}

}  // namespace

std::vector<int> best_matching(MatrixView cost) {
  const auto rows = static_cast<int>(cost.rows());
  const auto cols = static_cast<int>(cost.cols());
  if (!std::ranges::all_of(std::span(cost.data(), cost.rows() * cost.cols()),
                           [](double value) { return std::isfinite(value); })) {
    throw std::invalid_argument("best_matching: a cost is infinite or NaN.");
  }
  if (rows > cols) return partners_of_many(cols, rows, [&](int j, int i) { return cost(i, j); });

  const std::vector<int> row_of_column = partners_of_many(rows, cols, cost);
  std::vector<int> column_of_row(rows);
  for (int j = 0; j < cols; ++j) {
    if (row_of_column[j] >= 0) column_of_row[row_of_column[j]] = j;
  }
  return column_of_row;
}

}  // namespace posterity
