#include "cluster/canonical_order.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <numeric>
#include <tuple>

#include "base/context.h"
#include "base/radix_sort.h"
#include "cluster/row_blocks.h"
#include "posterity/random.h"

namespace posterity {
namespace {

struct RankedColumn {
  ColumnMap map;
  /// Twice the mid-rank of each cell, counted from one, or one more than the place of its value if
  /// those have no order; 0 for a missing cell. Empty if constant.
  std::vector<std::uint32_t> ranks;
  double lean = 0;  ///< (mean - median) / scale.
  Index cells = 0;  ///< Those that are not missing.
  std::uint64_t signature = 0;
  Frequencies frequencies = {};  ///< Of a discrete column; empty for any other.
  bool category = false;
  LevelMap levels = {};

  [[nodiscard]] bool is_discrete() const { return !frequencies.values.empty(); }
  /// A flag's two values have no order either, so that its spelling does not matter.
  [[nodiscard]] bool is_unordered() const { return category || frequencies.values.size() == 2; }
};

/// In a wide table a category is projected as so many indicators, of its commonest levels.
constexpr int most_indicators = 8;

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

RankedColumn rank_column(MatrixView points, int source, const Annotations& notes) {
  std::vector<Keyed> sorted = sorted_column(points, source);
  if (!notes.weights.empty()) {
    std::erase_if(sorted, [&](const Keyed& cell) { return notes.weights[cell.item] == 0; });
  }
  RankedColumn column{.map = {.source = source}, .cells = std::ssize(sorted)};
  if (sorted.empty() || sorted.front().key == sorted.back().key) return column;
  measure(sorted, column);
  column.category = !notes.levels.empty() && notes.levels[source] > 0;
  if (column.category) {
    column.frequencies = frequencies_of(sorted);
  } else if (notes.discrete) {
    column.frequencies = discrete_frequencies(sorted).value_or(Frequencies());
  }
  if (column.is_unordered()) column.lean = 0;
  column.ranks.resize(points.rows());
  const auto count = std::ssize(sorted);
  for (Index begin = 0, end = 0, place = 1; begin < count; begin = end, ++place) {
    while (end < count && sorted[end].key == sorted[begin].key) ++end;
    const Index rank = column.is_unordered()  ? place
                       : column.map.scale > 0 ? begin + end
                                              : 2 * count - begin - end;
    for (Index i = begin; i < end; ++i) column.ranks[sorted[i].item] = rank;
  }
  return column;
}

/// Numbers the levels of each discrete column, and ranks unordered values by their levels. Values
/// that are equally frequent are told apart by a hash of the rows that hold them.
void number_levels(std::vector<RankedColumn>& columns, Index rows) {
  if (std::ranges::none_of(columns, &RankedColumn::is_discrete)) return;
  std::vector<std::uint64_t> contents(rows);
  for (const RankedColumn& column : columns) {
    const bool unordered = column.is_unordered();
    for (Index i = 0; i < rows; ++i) {
      const std::uint32_t rank = column.ranks[i];
      contents[i] += scramble(unordered && rank != 0 ? column.frequencies.counts[rank - 1] : rank);
    }
  }
  for (RankedColumn& column : columns) {
    if (!column.is_discrete()) continue;
    if (!column.is_unordered()) {
      column.levels = ordered_levels(column.map.source, column.frequencies);
      continue;
    }
    std::vector<std::uint64_t> hashes(column.frequencies.values.size() + 1);
    for (Index i = 0; i < rows; ++i) hashes[column.ranks[i]] += scramble(contents[i]);
    column.levels =
        unordered_levels(column.map.source, column.frequencies, std::span(hashes).subspan(1));
    column.levels.ordered = !column.category;
    for (std::uint32_t& rank : column.ranks) {
      if (rank != 0) rank = column.levels.levels[rank - 1] + 1;
    }
  }
}

/// A discrete column as numbers for the projection.
void add_as_numbers(const RankedColumn& column, std::vector<ColumnMap>& maps) {
  const LevelMap& levels = column.levels;
  if (!column.is_unordered()) return maps.push_back(column.map);
  const int count = std::min<int>(most_indicators, std::ssize(levels.shares));
  for (int level = count == 2 ? 1 : 0; level < count; ++level) {
    const auto at = std::ranges::find(levels.levels, level) - levels.levels.begin();
    const double share = levels.shares[level];
    const double spread = std::sqrt(share * (1 - share));
    if (column.category) {
      maps.push_back(
          {.source = levels.source, .centre = share, .scale = spread, .level = levels.values[at]});
    } else {
      const double step = levels.values[at] - levels.values[1 - at];
      maps.push_back({levels.source, levels.values[1 - at] + share * step, spread * step});
    }
  }
}

void describe_columns(std::vector<RankedColumn>& columns, CanonicalOrder& order) {
  const Index discrete = std::ranges::count_if(columns, &RankedColumn::is_discrete);
  const bool many_numbers = std::ssize(columns) - discrete > wide_columns;
  for (RankedColumn& column : columns) {
    if (!column.is_discrete()) {
      order.columns.push_back(column.map);
    } else if (discrete > wide_columns || (many_numbers && !column.category)) {
      add_as_numbers(column, order.columns);
    } else {
      order.discrete.push_back(std::move(column.levels));
    }
  }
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

/// More copies than this make a record a point mass: several times what nineteen records in twenty
/// have. Where a join or a weight has repeated all rows, some are repeated far more than the mean.
Index point_mass_copies(std::vector<Index> copies) {
  const auto high = copies.begin() + (std::ssize(copies) - 1) * 19 / 20;
  std::ranges::nth_element(copies, high);
  return 2 + 6 * *high;
}

/// Below this many twins by chance, a record's copies are taken for repeats.
constexpr float unlikely_twins = 0.2F;

/// How many times the whole table was repeated, as by a join. That shows in a divisor of every
/// record's copies, or where nearly all have copies, in those that chance does not explain.
Index common_repeats(const std::vector<Index>& copies, const std::vector<float>& twins) {
  // So many counts hardly share a divisor by chance.
  constexpr Index enough_records = 10;
  const Index records = std::ssize(copies);
  if (records < enough_records || 10 * std::ranges::count(copies, 1) > records) return 1;
  Index divisor = 0;
  std::vector<Index> unexplained;
  for (Index r = 0; r < records; ++r) {
    divisor = std::gcd(divisor, copies[r]);
    if (twins[r] < unlikely_twins) unexplained.push_back(copies[r]);
  }
  if (divisor > 1 || std::ssize(unexplained) < std::max(enough_records, records / 10))
    return divisor;
  const auto middle = unexplained.begin() + std::ssize(unexplained) / 2;
  std::ranges::nth_element(unexplained, middle);
  return *middle;
}

/// `keyed` is sorted, so copies of a record are neighbours. Gives each copy a key of its own, or
/// keeps only the first, and any with a label, where equal rows cannot be chance and are too few to
/// be a group. Repeats of the whole table count once.
void separate_copies(std::vector<Keyed>& keyed, const std::vector<RankedColumn>& columns,
                     const Annotations& notes) {
  if (std::ranges::adjacent_find(keyed, {}, &Keyed::key) == keyed.end()) return;
  const auto label = [&](const Keyed& row) {
    return notes.known.empty() ? -1 : notes.known[row.item];
  };
  if (!notes.known.empty() || !notes.weights.empty()) {
    std::ranges::stable_sort(keyed, {}, [&](const Keyed& row) {
      return std::tuple(row.key, -label(row), notes.weights.empty() ? 0 : -notes.weights[row.item]);
    });
  }
  std::vector<Keyed> firsts;
  std::vector<Index> copies;
  for (const Keyed& row : keyed) {
    if (firsts.empty() || firsts.back().key != row.key) firsts.push_back(row), copies.push_back(0);
    ++copies.back();
  }
  const std::vector<float> twins = chance_twins(firsts, copies, columns);
  const Index most = point_mass_copies(copies);
  const Index repeats = common_repeats(copies, twins);
  std::vector<Keyed> kept;
  for (Index r = 0, begin = 0; r < std::ssize(firsts); begin += copies[r++]) {
    const bool once = copies[r] <= most && twins[r] < unlikely_twins;
    const Index own = once ? 1 : std::max<Index>(1, (copies[r] + repeats / 2) / repeats);
    for (Index copy = 0; copy < copies[r]; ++copy) {
      const Keyed& row = keyed[begin + copy];
      if (copy >= own && label(row) < 0) break;
      kept.push_back({scramble(row.key + copy), row.item});
    }
  }
  keyed = std::move(kept);
  sort_by_key(keyed);
}

}  // namespace

CanonicalOrder canonical_order(MatrixView points, const Annotations& notes) {
  // Sorting a column takes 32 bytes a row, so the threads are kept to about a gigabyte in all.
  const int most_threads = static_cast<int>(std::clamp<Index>(32'000'000 / points.rows(), 2, 64));
  std::vector<RankedColumn> columns(points.cols());
  parallel_for(
      points.cols(),
      points.rows() * points.cols() > 20'000 ? std::min(Context::threads(), most_threads) : 1,
      [&](Index j) { columns[j] = rank_column(points, static_cast<int>(j), notes); });
  std::erase_if(columns, [](const RankedColumn& column) { return column.ranks.empty(); });
  if (columns.empty()) return {};
  number_levels(columns, points.rows());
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
  CanonicalOrder result;
  result.missing_share =
      1 - static_cast<double>(cells) / static_cast<double>(keyed.size() * columns.size());
  sort_by_key(keyed);
  separate_copies(keyed, columns, notes);
  describe_columns(columns, result);
  result.rows.reserve(keyed.size());
  for (const Keyed& row : keyed) result.rows.push_back(row.item);
  return result;
}

}  // namespace posterity
