// Takes rows and columns out of data sets, and deals rows into folds.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "posterity/data_set.h"
#include "posterity/random.h"

namespace posterity {

/// 0 to count - 1.
[[nodiscard]] std::vector<Index> all_positions(Index count);

/// An empty list stays empty.
template <class Item>
[[nodiscard]] std::vector<Item> take_items(const std::vector<Item>& items,
                                           std::span<const Index> positions) {
  std::vector<Item> taken;
  if (items.empty()) return taken;
  taken.reserve(positions.size());
  for (const Index k : positions) taken.push_back(items[k]);
  return taken;
}

[[nodiscard]] Matrix take_rows(MatrixView inputs, std::span<const Index> rows);
[[nodiscard]] DataSet take_rows(const DataSet& data, std::span<const Index> rows);
[[nodiscard]] Matrix take_columns(MatrixView inputs, std::span<const Index> columns);
/// The result has no names.
[[nodiscard]] DataSet take_columns(const DataSet& data, std::span<const Index> columns);

[[nodiscard]] std::vector<double> column_cells(MatrixView inputs, Index column);
/// A column's cells that are not missing, rising.
[[nodiscard]] std::vector<double> sorted_cells(MatrixView inputs, Index column);

/// `top` with `bottom`'s rows below it.
[[nodiscard]] Matrix stacked(MatrixView top, MatrixView bottom);
/// The rows with `count` more columns of zeros.
[[nodiscard]] Matrix widened(MatrixView inputs, Index count);

/// Equal for rows with equal cells, a missing cell being equal to another.
[[nodiscard]] std::uint64_t hash_of_cells(std::span<const double> cells);

/// Each row's fold, from 0 to `folds` - 1. Rows with the same number in `units` share a fold; an
/// empty list puts each row on its own. Units are dealt in the order of their first rows, and those
/// of each class evenly.
[[nodiscard]] std::vector<int> deal_folds(const DataSet& data, std::span<const Index> units,
                                          int folds);

/// The rows of one fold and all the others, both rising.
struct FoldRows {
  FoldRows(std::span<const int> folds, int fold);

  std::vector<Index> held;
  std::vector<Index> others;
};

}  // namespace posterity
