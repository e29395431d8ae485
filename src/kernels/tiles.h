// The transformer's layers, on tiles of tokens. A tile lies channel after channel, with a token in
// each vector lane. So norms and softmaxes need no sum across lanes, nothing is transposed between
// layers, and what is computed for one token never depends, in any bit, on another.
#pragma once

#include "kernels/dense.h"

namespace posterity {

/// The room for tokens in a tile, and so the distance between its channels.
inline constexpr Index tile_tokens = 32;

/// Kernels work on a multiple of `width_block` tokens.
struct TileShape {
  Index channels = 0;
  Index tokens = 0;
};

/// From `count` rows to a tile, whose further tokens become zero.
void rows_to_tile(const float* rows, Index count, Index channels, float* tile);
void tile_to_rows(const float* tile, Index count, Index channels, float* rows);

/// A copy of a matrix, in the order in which a tile's product reads it: in strips of a few columns,
/// each row after row. A processor fetches that ahead, as it does not a column of a wide matrix.
struct TileWeights {
  static constexpr Index strip = 8;

  /// The matrix is `rows` by `columns`, a multiple of `width_block`.
  TileWeights(const float* matrix, Index rows, Index columns, Arithmetic arithmetic);

  Index depth;  ///< The rows of a strip.
  Index width;
  bool paired = false;  ///< Whether the rows are those of `pair_rows`.
  AlignedFloats entries;
};

/// As `multiply`, from one tile to another.
void multiply_tile(const float* tile, Index tokens, const TileWeights& weights, const float* bias,
                   Finish finish, float* out);

/// As `normalise_rows`. `out` may be `x`.
void normalise_tile(const float* x, TileShape shape, const float* gain, const float* bias,
                    float* out);

/// Replaces the tile's channels by their silu times the same number of channels that follow them.
void gate_tile(float* x, TileShape shape);

}  // namespace posterity
