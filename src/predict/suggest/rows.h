// Small steps on the rows of matrices.
#pragma once

#include <algorithm>

#include "predict/rows.h"

namespace posterity::suggestion {

[[nodiscard]] inline MatrixView as_row(std::span<const double> point) {
  return {point.data(), 1, std::ssize(point)};
}

/// `count` of the positions below `size`, which is more: the first half of that many, and then
/// others at even steps up to the last.
[[nodiscard]] inline std::vector<Index> head_and_sample(Index size, Index count) {
  const Index half = count / 2;
  std::vector<Index> rows = all_positions(count);
  for (Index k = 1; k <= count - half; ++k)
    rows[half + k - 1] = half - 1 + k * (size - half) / (count - half);
  return rows;
}

/// The positions of up to `count` of the lowest values, from the lowest.
[[nodiscard]] inline std::vector<Index> lowest(std::span<const double> values, Index count) {
  std::vector<Index> order = all_positions(std::ssize(values));
  std::ranges::stable_sort(order, {}, [&](Index i) { return values[i]; });
  order.resize(std::min(count, std::ssize(order)));
  return order;
}

}  // namespace posterity::suggestion
