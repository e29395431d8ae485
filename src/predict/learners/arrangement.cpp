#include "predict/learners/arrangement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/radix_sort.h"

namespace posterity {
namespace {

/// For each row, a place among the column's different values, from 1. A missing cell gets 0.
std::vector<std::uint64_t> ranks(MatrixView values, Index column) {
  std::vector<std::uint64_t> found(values.rows());
  std::uint64_t rank = 0;
  std::uint64_t last = 0;  // No number has this key.
  for (const auto [key, row] : sorted_column(values, column)) {
    found[row] = rank += key == last ? 0 : 1;
    last = key;
  }
  return found;
}

}  // namespace

std::vector<Index> column_order(const DataSet& known) {
  const Index rows = known.inputs.rows();
  const std::vector<std::uint64_t> targets = ranks({known.targets.data(), rows, 1}, 0);
  std::vector<std::uint64_t> hashes(known.inputs.cols());
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    const std::vector<std::uint64_t> own = ranks(known.inputs, j);
    for (Index i = 0; i < rows; ++i) hashes[j] += scramble(own[i] << 32U | targets[i]);
  }
  std::vector<Index> order(hashes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index j) { return hashes[j]; });
  return order;
}

Matrix take_columns(MatrixView inputs, std::span<const Index> columns) {
  Matrix taken(inputs.rows(), std::ssize(columns));
  for (Index i = 0; i < taken.rows(); ++i) {
    for (Index j = 0; j < taken.cols(); ++j) taken(i, j) = inputs(i, columns[j]);
  }
  return taken;
}

DataSet take_columns(const DataSet& data, std::span<const Index> columns) {
  DataSet taken{take_columns(data.inputs, columns), data.targets, data.num_classes};
  for (const Index j : columns) {
    taken.is_category.push_back(!data.is_category.empty() && data.is_category[j]);
  }
  return taken;
}

DataSet shuffled_sample(const DataSet& known, Index most, Random random) {
  const auto key = [](double x) { return std::isnan(x) ? 0 : order_key(x); };
  std::vector<Index> order(known.targets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) {
    for (Index j = 0; j < known.inputs.cols(); ++j) {
      const std::uint64_t first = key(known.inputs(a, j));
      const std::uint64_t second = key(known.inputs(b, j));
      if (first != second) return first < second;
    }
    return known.targets[a] < known.targets[b];
  });
  random.shuffle(std::span(order));
  order.resize(std::min(std::ssize(order), most));
  DataSet sample{
      Matrix(std::ssize(order), known.inputs.cols()), {}, known.num_classes, known.is_category};
  for (Index i = 0; i < std::ssize(order); ++i) {
    std::ranges::copy(known.inputs.row(order[i]), sample.inputs.row(i).begin());
    sample.targets.push_back(known.targets[order[i]]);
  }
  return sample;
}

}  // namespace posterity
