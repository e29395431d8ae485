#include "predict/rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/radix_sort.h"

namespace posterity {

std::vector<Index> all_positions(Index count) {
  std::vector<Index> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

Matrix take_rows(MatrixView inputs, std::span<const Index> rows) {
  Matrix taken(std::ssize(rows), inputs.cols());
  for (Index i = 0; i < taken.rows(); ++i)
    std::ranges::copy(inputs.row(rows[i]), taken.row(i).begin());
  return taken;
}

DataSet take_rows(const DataSet& data, std::span<const Index> rows) {
  return {.inputs = take_rows(data.inputs, rows),
          .targets = take_items(data.targets, rows),
          .num_classes = data.num_classes,
          .is_category = data.is_category,
          .names = data.names,
          .is_time = data.is_time,
          .weights = take_items(data.weights, rows),
          .groups = take_items(data.groups, rows)};
}

Matrix take_columns(MatrixView inputs, std::span<const Index> columns) {
  Matrix taken(inputs.rows(), std::ssize(columns));
  for (Index i = 0; i < taken.rows(); ++i) {
    for (Index j = 0; j < taken.cols(); ++j) taken(i, j) = inputs(i, columns[j]);
  }
  return taken;
}

DataSet take_columns(const DataSet& data, std::span<const Index> columns) {
  return {.inputs = take_columns(data.inputs, columns),
          .targets = data.targets,
          .num_classes = data.num_classes,
          .is_category = take_items(data.is_category, columns),
          .names = take_items(data.names, columns),
          .is_time = take_items(data.is_time, columns),
          .weights = data.weights,
          .groups = data.groups};
}

std::vector<double> column_cells(MatrixView inputs, Index column) {
  std::vector<double> cells(inputs.rows());
  for (Index i = 0; i < inputs.rows(); ++i) cells[i] = inputs(i, column);
  return cells;
}

std::vector<double> sorted_cells(MatrixView inputs, Index column) {
  std::vector<double> cells = column_cells(inputs, column);
  std::erase_if(cells, [](double x) { return std::isnan(x); });
  std::ranges::sort(cells);
  return cells;
}

Matrix stacked(MatrixView top, MatrixView bottom) {
  Matrix all(top.rows() + bottom.rows(), bottom.cols());
  std::copy_n(bottom.data(), bottom.rows() * bottom.cols(),
              std::copy_n(top.data(), top.rows() * top.cols(), all.data()));
  return all;
}

Matrix widened(MatrixView inputs, Index count) {
  Matrix wide(inputs.rows(), inputs.cols() + count);
  for (Index i = 0; i < wide.rows(); ++i) std::ranges::copy(inputs.row(i), wide.row(i).begin());
  return wide;
}

std::uint64_t hash_of_cells(std::span<const double> cells) {
  std::uint64_t hash = 1;
  for (const double x : cells) hash = scramble(hash + 1) ^ (std::isnan(x) ? 0 : order_key(x));
  return scramble(hash);
}

std::vector<int> deal_folds(const DataSet& data, std::span<const Index> units, int folds) {
  const Index rows = std::ssize(data.targets);
  std::vector<Index> leaders = all_positions(rows);  // The first row of each row's unit.
  std::vector<Index> order;
  std::unordered_map<Index, Index> first_rows;
  for (Index i = 0; i < rows; ++i) {
    if (!units.empty()) leaders[i] = first_rows.try_emplace(units[i], i).first->second;
    if (leaders[i] == i) order.push_back(i);
  }
  if (data.num_classes > 0) {
    std::ranges::stable_sort(order, {}, [&](Index i) { return data.targets[i]; });
  }
  std::vector<int> dealt(rows);
  for (Index k = 0; k < std::ssize(order); ++k) dealt[order[k]] = static_cast<int>(k % folds);
  for (Index i = 0; i < rows; ++i) dealt[i] = dealt[leaders[i]];
  return dealt;
}

FoldRows::FoldRows(std::span<const int> folds, int fold) {
  for (Index i = 0; i < std::ssize(folds); ++i) (folds[i] == fold ? held : others).push_back(i);
}

}  // namespace posterity
