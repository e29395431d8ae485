// Small steps on the rows of matrices.
#pragma once

#include <algorithm>
#include <numeric>

#include "posterity/matrix.h"

namespace posterity::suggestion {

[[nodiscard]] inline MatrixView as_row(std::span<const double> point) {
  return {point.data(), 1, std::ssize(point)};
}

/// `top` with `bottom`'s rows below it.
[[nodiscard]] inline Matrix stacked(MatrixView top, MatrixView bottom) {
  Matrix all(top.rows() + bottom.rows(), bottom.cols());
  std::copy_n(bottom.data(), bottom.rows() * bottom.cols(),
              std::copy_n(top.data(), top.rows() * top.cols(), all.data()));
  return all;
}

[[nodiscard]] inline Matrix rows_at(MatrixView all, std::span<const Index> rows) {
  Matrix some(std::ssize(rows), all.cols());
  for (Index i = 0; i < some.rows(); ++i) std::ranges::copy(all.row(rows[i]), some.row(i).begin());
  return some;
}

/// `count` of the positions below `size`, which is more: the first half of that many, and then
/// others at even steps up to the last.
[[nodiscard]] inline std::vector<Index> head_and_sample(Index size, Index count) {
  const Index half = count / 2;
  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  for (Index k = 1; k <= count - half; ++k)
    rows[half + k - 1] = half - 1 + k * (size - half) / (count - half);
  return rows;
}

/// The positions of up to `count` of the lowest values, from the lowest.
[[nodiscard]] inline std::vector<Index> lowest(std::span<const double> values, Index count) {
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return values[i]; });
  order.resize(std::min(count, std::ssize(order)));
  return order;
}

}  // namespace posterity::suggestion
