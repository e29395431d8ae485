// The inner loops of boosted trees, on cells that are coded as bins.
#pragma once

#include <cstdint>
#include <span>

#include "posterity/matrix.h"

namespace posterity {

/// Lists of bins and of leaves are padded to a multiple of this many rows.
inline constexpr Index bin_block = 64;

/// Writes for each cell how many of at most 255 cuts lie below it. The cells come in sixteens.
void count_below(std::span<const float> cuts, std::span<const float> cells, std::uint8_t* bins);

/// A tree is a list of at most 255 forks, and starts as leaf 0. Fork k takes the rows of `leaf`
/// whose bin in `column` is above `bin`, and makes them leaf k + 1.
struct TreeFork {
  std::uint16_t column = 0;
  std::uint8_t bin = 0;
  std::uint8_t leaf = 0;
};

/// Writes each row's leaf. `bins` are columns by as many rows as `leaves` has.
void find_leaves(std::span<const TreeFork> forks, const std::uint8_t* bins,
                 std::span<std::uint8_t> leaves);

/// For each bin and each column, the sums of some rows' moments: one gradient or three, and then
/// the curvature.
struct Histogram {
  static constexpr Index column_block = 16;

  float* sums = nullptr;
  Index bins = 0;
  Index columns = 0;  ///< `sums` has room for whole blocks of them.
  Index moments = 2;  ///< 2 or 4.

  [[nodiscard]] Index stride() const {
    return (columns + column_block - 1) / column_block * column_block;
  }
  [[nodiscard]] Index size() const { return bins * stride() * moments; }
};

/// Sets the sums to those of `rows`. `places` are rows by columns, each bin * stride + column, and
/// `moments` are rows by moments.
void count_moments(std::span<const int> rows, const std::uint16_t* places, const float* moments,
                   const Histogram& histogram);

/// Takes from `whole` the sums of a part of its rows.
void take_away(const float* part, const Histogram& whole);

struct BinCut {
  int column = -1;  ///< Negative if no cut gains.
  int bin = 0;      ///< The last of the lower side.
};

/// The cut with the greatest sum over its sides of |gradient|^2 / (curvature + penalty), among
/// those that leave each side `least_curvature`.
[[nodiscard]] BinCut best_cut(const Histogram& histogram, float penalty, float least_curvature);

}  // namespace posterity
