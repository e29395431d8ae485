// Discrete columns: which columns of numbers are flags, grades or counts, and how cells become
// levels.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/radix_sort.h"
#include "posterity/matrix.h"

namespace posterity {

/// The most levels that a column keeps apart. A category's rarer ones share the last.
inline constexpr int max_levels = 100;

/// The distinct values of a column, ascending, with the number of cells that hold each.
struct Frequencies {
  std::vector<double> values;
  std::vector<Index> counts;
};

[[nodiscard]] Frequencies frequencies_of(std::span<const Keyed> sorted);

/// The frequencies of a column of numbers, if it is a flag, a grade or a small count: a column of
/// up to three values, or of a few evenly spaced ones. Neither its unit nor its origin matters.
[[nodiscard]] std::optional<Frequencies> discrete_frequencies(std::span<const Keyed> sorted);

/// How the cells of one discrete column become levels.
struct LevelMap {
  int source = 0;
  /// The levels follow one another, and a new value takes the level of the nearest known one. In a
  /// category it counts as missing.
  bool ordered = false;
  std::vector<double> values;  ///< Ascending.
  std::vector<int> levels;     ///< Of each value, from 0.
  std::vector<double> shares;  ///< Of each level among the fit's cells.

  /// -1 for a missing cell.
  [[nodiscard]] int level_of(double cell) const;
};

/// The position of the value nearest to `cell`, in `values`, which ascend.
[[nodiscard]] Index nearest_value(std::span<const double> values, double cell);

/// Levels in the order of the values. One with under five cells shares a level with its neighbour.
[[nodiscard]] LevelMap ordered_levels(int source, const Frequencies& frequencies);

/// Levels by falling frequency, and among equally frequent values by rising `tie_breaks`, if given.
[[nodiscard]] LevelMap unordered_levels(int source, const Frequencies& frequencies,
                                        std::span<const std::uint64_t> tie_breaks = {});

[[nodiscard]] Matrix select_columns(MatrixView points, std::span<const int> columns);

/// Throws InputError unless `levels` is empty or has an entry for each column, and each cell of a
/// category is missing or a whole number from 0 to below its entry.
void check_codes(MatrixView points, std::span<const int> levels);

}  // namespace posterity
