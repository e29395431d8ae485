// A first look at a table, which removes all that its units, its codes and its order of rows and
// columns say.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mixture/space.h"

namespace posterity {

/// In a table with more columns of numbers than this, or more discrete ones, those are projected
/// together. Sums of so many cells are nearly Gaussian, and the columns far from independent.
inline constexpr Index wide_columns = 100;

struct CanonicalOrder {
  /// The numbers that vary, centred on their medians and turned so that the longer tail points up.
  std::vector<ColumnMap> columns;
  std::vector<LevelMap> discrete;  ///< The categories, flags, grades and counts that vary.
  /// The rows that hold a value and a weight, in an order that looks random, so any prefix is a
  /// fair sample. Copies of a record are left out where they cannot be chance and are too few to be
  /// a group.
  std::vector<Index> rows;
  /// Empty, unless `rows` are only a sample. Then it has a hash of the values of every row.
  std::vector<std::uint64_t> keys;
  double missing_share = 0;  ///< Of the cells in those columns and in rows that hold a value.

  [[nodiscard]] bool varies() const { return !columns.empty() || !discrete.empty(); }
};

/// What is known of a table beside its cells, as `ClusterOptions` has it. Each may be empty.
struct Annotations {
  bool discrete = false;  ///< Whether flags, grades and counts are told from other numbers.
  std::span<const int> levels = {};
  std::span<const double> weights = {};
  std::span<const int> known = {};
};

/// Both orders come from hashes of the cells' ranks, so they follow the contents alone.
[[nodiscard]] CanonicalOrder canonical_order(MatrixView points, const Annotations& notes = {});

/// The most rows that a fit reads. So many show any valley deep enough to part two groups, and fix
/// a fit to within half a percent of a standard deviation. A wide table gets fewer, to bound the
/// memory.
[[nodiscard]] Index fair_row_limit(Index columns);

/// The order of a fair sample, for a table over twice that long. There is none if records repeat,
/// or rows have weights or labels. Other units give another sample.
[[nodiscard]] std::optional<CanonicalOrder> sampled_order(MatrixView points,
                                                          const Annotations& notes);

}  // namespace posterity
