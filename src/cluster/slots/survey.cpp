#include "cluster/slots/survey.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "base/radix_sort.h"
#include "posterity/random.h"

namespace posterity {
namespace {

struct RankedColumn {
  ColumnMap map;
  /// Twice the mid-rank of each cell, counted from one; 0 for a missing cell. Empty if constant.
  std::vector<std::uint32_t> ranks;
  double lean = 0;  ///< (mean - median) / scale.
  Index distinct = 0;
  std::uint64_t signature = 0;
};

/// Sets the centre, and as the scale the mean distance from it. The outer 2% on each side are drawn
/// in first, unless nothing else varies.
void measure(const std::vector<Keyed>& sorted, RankedColumn& column) {
  const auto count = std::ssize(sorted);
  const auto value = [&](Index i) { return from_order_key(sorted[i].key); };
  const double median = std::midpoint(value((count - 1) / 2), value(count / 2));
  Index trim = (count + 40) / 50;
  if (value(trim) >= value(count - 1 - trim)) trim = 0;
  const double share = 1 / static_cast<double>(count);
  double spread = 0;
  double lean = 0;
  for (Index i = 0; i < count; ++i) {
    const double gap = value(std::clamp(i, trim, count - 1 - trim)) * share - median * share;
    spread += std::abs(gap);
    lean += gap;
  }
  spread = std::max(spread, 1e-300);
  column.map.centre = median;
  column.map.scale = lean < -1e-6 * spread ? -spread : spread;
  column.lean = lean / column.map.scale;
}

RankedColumn rank_column(MatrixView points, int source) {
  std::vector<Keyed> sorted;
  sorted.reserve(points.rows());
  for (Index i = 0; i < points.rows(); ++i) {
    if (!std::isnan(points(i, source))) sorted.push_back({order_key(points(i, source)), i});
  }
  sort_by_key(sorted);
  RankedColumn column{.map = {.source = source}};
  if (sorted.empty() || sorted.front().key == sorted.back().key) return column;
  measure(sorted, column);
  column.ranks.resize(points.rows());
  const auto count = std::ssize(sorted);
  for (Index begin = 0, end = 0; begin < count; begin = end, ++column.distinct) {
    while (end < count && sorted[end].key == sorted[begin].key) ++end;
    const Index rank = column.map.scale > 0 ? begin + end : 2 * count - begin - end;
    for (Index i = begin; i < end; ++i) column.ranks[sorted[i].item] = rank;
  }
  return column;
}

/// A column's signature sums a hash of each cell with the unordered rest of its row.
void order_columns(std::vector<RankedColumn>& columns, Index rows) {
  std::vector<std::uint64_t> contents(rows);
  for (const RankedColumn& column : columns) {
    for (Index i = 0; i < rows; ++i) contents[i] += scramble(column.ranks[i]);
  }
  for (RankedColumn& column : columns) {
    for (Index i = 0; i < rows; ++i) column.signature += scramble(contents[i] + column.ranks[i]);
  }
  std::ranges::stable_sort(columns, [](const RankedColumn& a, const RankedColumn& b) {
    return a.signature != b.signature ? a.signature < b.signature : a.lean < b.lean;
  });
}

/// `keyed` is sorted, so copies of a record are neighbours. Gives each copy a key of its own, or
/// keeps only the first if the columns are so fine that equal rows must be repeated records.
void separate_copies(std::vector<Keyed>& keyed, const std::vector<RankedColumn>& columns) {
  Index records = 0;
  for (Index i = 0; i < std::ssize(keyed); ++i) {
    records += i == 0 || keyed[i].key != keyed[i - 1].key ? 1 : 0;
  }
  if (records == std::ssize(keyed)) return;
  const double pile = 5 + 3 * static_cast<double>(keyed.size()) / static_cast<double>(records);
  const auto is_repeat = [&](Index row) {
    double possible = 1;
    for (const RankedColumn& column : columns) {
      if (column.ranks[row] != 0)
        possible *= std::max(1.0, static_cast<double>(column.distinct) / 4);
    }
    return possible > 4 * static_cast<double>(records);
  };
  std::vector<Keyed> kept;
  for (Index begin = 0, end = 0; begin < std::ssize(keyed); begin = end) {
    while (end < std::ssize(keyed) && keyed[end].key == keyed[begin].key) ++end;
    const bool once = static_cast<double>(end - begin) < pile && is_repeat(keyed[begin].item);
    for (Index copy = 0; copy < (once ? 1 : end - begin); ++copy) {
      kept.push_back({scramble(keyed[begin].key + copy), keyed[begin + copy].item});
    }
  }
  keyed = std::move(kept);
  sort_by_key(keyed);
}

}  // namespace

Survey survey(MatrixView points, int threads, const std::function<void()>& poll) {
  std::vector<RankedColumn> columns(points.cols());
  parallel_for(
      points.cols(), points.rows() * points.cols() > 20'000 ? threads : 1,
      [&](Index j) { columns[j] = rank_column(points, static_cast<int>(j)); }, poll);
  std::erase_if(columns, [](const RankedColumn& column) { return column.ranks.empty(); });
  if (columns.empty()) return {};
  order_columns(columns, points.rows());

  std::vector<Keyed> keyed;
  keyed.reserve(points.rows());
  Index cells = 0;
  for (Index i = 0; i < points.rows(); ++i) {
    std::uint64_t key = 0;
    const Index before = cells;
    for (const RankedColumn& column : columns) {
      key = scramble(key + column.ranks[i] + 1);
      cells += column.ranks[i] != 0 ? 1 : 0;
    }
    if (cells > before) keyed.push_back({key, i});
  }
  Survey result;
  result.missing_share =
      1 - static_cast<double>(cells) / static_cast<double>(keyed.size() * columns.size());
  sort_by_key(keyed);
  separate_copies(keyed, columns);
  for (const RankedColumn& column : columns) result.columns.push_back(column.map);
  result.rows.reserve(keyed.size());
  for (const Keyed& row : keyed) result.rows.push_back(row.item);
  return result;
}

}  // namespace posterity
