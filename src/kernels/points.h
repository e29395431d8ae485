#pragma once

#include "posterity/matrix.h"

namespace posterity {

/// Points are counted in multiples of this, in the matrices of the double-precision kernels.
inline constexpr Index point_block = 8;

/// The first multiple of `point_block` that holds `count` points.
[[nodiscard]] constexpr Index padded_points(Index count) {
  return (count + point_block - 1) / point_block * point_block;
}

/// The first point of the block that holds point `i`.
[[nodiscard]] constexpr Index block_start(Index i) { return i / point_block * point_block; }

}  // namespace posterity
