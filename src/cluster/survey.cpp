#include "cluster/survey.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>

#include "base/context.h"
#include "base/radix_sort.h"
#include "posterity/random.h"

namespace posterity {
namespace {

struct RankedColumn {
  ColumnMap map;
  /// Twice the mid-rank of each cell, counted from one; 0 for a missing cell. Empty if constant.
  std::vector<std::uint32_t> ranks;
  double lean = 0;  ///< (mean - median) / scale.
  Index cells = 0;  ///< Those that are not missing.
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
  const std::vector<Keyed> sorted = sorted_column(points, source);
  RankedColumn column{.map = {.source = source}, .cells = std::ssize(sorted)};
  if (sorted.empty() || sorted.front().key == sorted.back().key) return column;
  measure(sorted, column);
  column.ranks.resize(points.rows());
  const auto count = std::ssize(sorted);
  for (Index begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && sorted[end].key == sorted[begin].key) ++end;
    const Index rank = column.map.scale > 0 ? begin + end : 2 * count - begin - end;
    for (Index i = begin; i < end; ++i) column.ranks[sorted[i].item] = rank;
  }
  return column;
}

/// Calls `task(first, end)` for each block of rows, on several threads if there are many.
void for_blocks(Index rows, const auto& task) {
  constexpr Index size = 1 << 13;
  parallel_for((rows + size - 1) / size,
               [&](Index block) { task(block * size, std::min(rows, (block + 1) * size)); });
}

/// A column's signature sums a hash of each cell with the unordered rest of its row.
void order_columns(std::vector<RankedColumn>& columns, Index rows) {
  std::mutex signatures;
  for_blocks(rows, [&](Index first, Index end) {
    std::vector<std::uint64_t> contents(end - first);
    for (const RankedColumn& column : columns) {
      for (Index i = first; i < end; ++i) contents[i - first] += scramble(column.ranks[i]);
    }
    for (RankedColumn& column : columns) {
      std::uint64_t sum = 0;
      for (Index i = first; i < end; ++i) sum += scramble(contents[i - first] + column.ranks[i]);
      const std::scoped_lock lock(signatures);
      column.signature += sum;
    }
  });
  std::ranges::stable_sort(columns, [](const RankedColumn& a, const RankedColumn& b) {
    return a.signature != b.signature ? a.signature < b.signature : a.lean < b.lean;
  });
}

/// For each record, how many twins chance would give it: the product over columns of the share of
/// other rows that have its value, each taken four times over since columns depend on one another.
std::vector<float> chance_twins(const std::vector<Keyed>& firsts, const std::vector<Index>& copies,
                                const std::vector<RankedColumn>& columns) {
  const auto rows = static_cast<float>(columns[0].ranks.size());
  std::vector<float> twins(firsts.size(), static_cast<float>(firsts.size()));
  std::vector<std::uint32_t> holders;
  for (const RankedColumn& column : columns) {
    holders.assign(2 * column.ranks.size() + 1, 0);
    for (const std::uint32_t rank : column.ranks) ++holders[rank];
    for (std::size_t r = 0; r < firsts.size(); ++r) {
      const std::uint32_t rank = copies[r] > 1 ? column.ranks[firsts[r].item] : 0;
      if (rank != 0) twins[r] *= std::min(1.0F, (4.0F * (holders[rank] - copies[r]) + 2) / rows);
    }
  }
  return twins;
}

/// `keyed` is sorted, so copies of a record are neighbours. Gives each copy a key of its own, or
/// keeps only the first where equal rows cannot be chance and are too few to be a group.
void separate_copies(std::vector<Keyed>& keyed, const std::vector<RankedColumn>& columns) {
  if (std::ranges::adjacent_find(keyed, {}, &Keyed::key) == keyed.end()) return;
  std::vector<Keyed> firsts;
  std::vector<Index> copies;
  for (const Keyed& row : keyed) {
    if (firsts.empty() || firsts.back().key != row.key) firsts.push_back(row), copies.push_back(0);
    ++copies.back();
  }
  const std::vector<float> twins = chance_twins(firsts, copies, columns);
  const Index pile = 5 + 3 * std::ssize(keyed) / std::ssize(firsts);
  std::vector<Keyed> kept;
  for (Index r = 0, begin = 0; r < std::ssize(firsts); begin += copies[r++]) {
    const bool once = copies[r] <= pile && twins[r] < 0.2;
    for (Index copy = 0; copy < (once ? 1 : copies[r]); ++copy) {
      kept.push_back({scramble(firsts[r].key + copy), keyed[begin + copy].item});
    }
  }
  keyed = std::move(kept);
  sort_by_key(keyed);
}

}  // namespace

Survey survey(MatrixView points) {
  // Sorting a column takes 32 bytes a row, so the threads are kept to about a gigabyte in all.
  const int most_threads = static_cast<int>(std::clamp<Index>(32'000'000 / points.rows(), 2, 64));
  std::vector<RankedColumn> columns(points.cols());
  parallel_for(
      points.cols(),
      points.rows() * points.cols() > 20'000 ? std::min(Context::threads(), most_threads) : 1,
      [&](Index j) { columns[j] = rank_column(points, static_cast<int>(j)); });
  std::erase_if(columns, [](const RankedColumn& column) { return column.ranks.empty(); });
  if (columns.empty()) return {};
  order_columns(columns, points.rows());

  constexpr Index no_value = -1;
  std::vector<Keyed> keyed(points.rows(), {0, no_value});
  for_blocks(points.rows(), [&](Index first, Index end) {
    for (const RankedColumn& column : columns) {
      for (Index i = first; i < end; ++i) {
        keyed[i] = {scramble(keyed[i].key + column.ranks[i] + 1),
                    column.ranks[i] != 0 ? i : keyed[i].item};
      }
    }
  });
  std::erase_if(keyed, [](const Keyed& row) { return row.item == no_value; });
  Index cells = 0;
  for (const RankedColumn& column : columns) cells += column.cells;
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
