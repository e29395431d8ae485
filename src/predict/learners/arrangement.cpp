#include "predict/learners/arrangement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/radix_sort.h"
#include "predict/rows.h"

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

std::vector<Index> row_order(const DataSet& known, Random random) {
  const auto key = [](double x) { return std::isnan(x) ? 0 : order_key(x); };
  std::vector<Index> order = all_positions(known.inputs.rows());
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    for (Index j = 0; j < known.inputs.cols(); ++j) {
      const std::uint64_t first = key(known.inputs(a, j));
      const std::uint64_t second = key(known.inputs(b, j));
      if (first != second) return first < second;
    }
    return std::pair(known.targets[a], known.weight(a)) <
           std::pair(known.targets[b], known.weight(b));
  });
  random.shuffle(std::span(order));
  return order;
}

}  // namespace posterity
