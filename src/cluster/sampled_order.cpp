// The canonical order of a very long table, without sorting its columns: a hash of each row's
// values picks a sample, whatever the order of the rows and the columns, and only that is ranked.
#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/memory.h"
#include "base/radix_sort.h"
#include "cluster/canonical_order.h"
#include "cluster/row_blocks.h"
#include "posterity/random.h"

namespace posterity {
namespace {

/// The sample is this much larger than a fit needs, so that chance seldom leaves it short.
constexpr double sample_margin = 1.05;
/// Copies of a record enter a sample together or not at all, which is fair only while they are few.
constexpr double most_copied_share = 0.01;

/// The codes of categories say how their levels are spelled, and are left out.
std::vector<std::uint64_t> hash_rows(MatrixView points, std::span<const int> levels) {
  std::vector<Index> numbers;
  for (Index j = 0; j < points.cols(); ++j) {
    if (levels.empty() || levels[j] == 0) numbers.push_back(j);
  }
  std::vector<std::uint64_t> keys;
  reserve_large(keys, points.rows());
  keys.resize(points.rows());
  for_blocks(points.rows(), [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      std::uint64_t sum = 0;
      for (const Index j : numbers) {
        sum += std::isnan(points(i, j)) ? 0 : scramble(order_key(points(i, j)));
      }
      keys[i] = scramble(sum);
    }
  });
  return keys;
}

/// Whether some record has so many copies that it overfills the bucket of its hash.
bool has_point_mass(std::span<const std::uint64_t> keys) {
  std::vector<std::uint32_t> buckets(std::bit_ceil(keys.size() / 16));
  for (const std::uint64_t key : keys) ++buckets[key & (buckets.size() - 1)];
  constexpr std::uint32_t overfull = 60;  // Chance puts so many in under one bucket in 1e16.
  return std::ranges::max(buckets) > overfull;
}

Index varying_columns(const CanonicalOrder& order) {
  std::set<int> sources;
  for (const ColumnMap& map : order.columns) sources.insert(map.source);
  for (const LevelMap& map : order.discrete) sources.insert(map.source);
  return std::ssize(sources);
}

}  // namespace

Index fair_row_limit(Index columns) {
  constexpr Index most_rows = 65'536;
  constexpr Index least_rows = 2048;  // The most that any network sees.
  constexpr Index most_cells = 16'000'000;
  return std::clamp(most_cells / std::max<Index>(columns, 1), least_rows, most_rows);
}

std::optional<CanonicalOrder> sampled_order(MatrixView points, const Annotations& notes) {
  const double share = sample_margin * fair_row_limit(points.cols()) / points.rows();
  if (share > 0.5 || !notes.weights.empty() || !notes.known.empty()) return {};
  std::vector<std::uint64_t> keys = hash_rows(points, notes.levels);
  if (has_point_mass(keys)) return {};

  const auto limit = static_cast<std::uint64_t>(std::ldexp(share, 64));
  std::vector<Keyed> chosen;
  for (Index i = 0; i < points.rows(); ++i) {
    if (keys[i] < limit) chosen.push_back({keys[i], i});
  }
  sort_by_key(chosen);
  Matrix sample(std::ssize(chosen), points.cols());
  Index copies = 0;
  for (Index i = 0; i < sample.rows(); ++i) {
    std::ranges::copy(points.row(chosen[i].item), sample.row(i).begin());
    copies += i > 0 && chosen[i].key == chosen[i - 1].key ? 1 : 0;
  }
  if (copies >= most_copied_share * sample.rows()) return {};

  CanonicalOrder order = canonical_order(sample, notes);
  if (varying_columns(order) < points.cols()) return {};  // Other rows may differ there.
  for (Index& row : order.rows) row = chosen[row].item;
  order.keys = std::move(keys);
  return order;
}

}  // namespace posterity
