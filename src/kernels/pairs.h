// The small factorisations of pairs of slots, with a pair in each lane.
#pragma once

#include <array>

#include "kernels/mixture.h"

namespace posterity {

/// The most dimensions in which slots live. Wider tables are projected.
inline constexpr int max_slot_dims = 12;

/// One value for each of the pairs (a, first) to (a, first + row_block - 1).
using PairValues = std::array<double, row_block>;

/// Slots side by side, a column each. After `count` come `row_block` more that are valid, and whose
/// results mean nothing. Symmetric matrices are packed.
struct SlotColumns {
  Index count = 0;
  Matrix sizes, means, scatters;  ///< Of their rows.
  Matrix centres, scales, roots;  ///< Of their predictives, as in a `StudentView`.
};

/// Fisher's discriminant of each pair: with g the gap from a's centre to the other's, and A the
/// mean of their scales, it runs along A^-1 g.
struct PairLines {
  std::array<PairValues, max_slot_dims> direction;
  PairValues length;                     ///< g' A^-1 g.
  std::array<PairValues, 2> spreads;     ///< Of the positions, under a's scale and the other's.
  PairValues log_det;                    ///< Of A.
  PairValues distance;                   ///< |g|.
  PairValues plain_separation;           ///< g'g / sqrt(g' A g).
  PairValues column_separation;          ///< The largest |g_j| / sqrt(A_jj).
  std::array<PairValues, 2> remoteness;  ///< g' S^-1 g, for the other's scale S and for a's.
};

void draw_lines(const SlotColumns& slots, Index a, Index first, PairLines& lines);

/// A normal-inverse-Wishart prior, as `SlotPrior` describes it.
struct PriorView {
  const double* mean = nullptr;
  const double* scatter = nullptr;
  const double* inverse = nullptr;
  double mean_count = 0;
  double dof = 0;
  double log_det = 0;
  double log_gamma = 0;
  /// If positive, each slot has a volume of its own, mixed with so many rows of the prior's, and
  /// its mean does not depend on its covariance.
  double volume_rows = 0;
  bool any_scale = false;
};

/// The log evidence of each pair's rows as one slot, without the entropy of missing cells.
[[nodiscard]] PairValues union_evidence(const SlotColumns& slots, const PriorView& prior, Index a,
                                        Index first);

}  // namespace posterity
