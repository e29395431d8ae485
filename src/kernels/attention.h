// One head of attention, for a tile of tokens.
#pragma once

#include "kernels/tiles.h"

namespace posterity {

/// A head's channels are a multiple of this,
inline constexpr int key_block = 8;
/// and no more than this.
inline constexpr int max_head_width = 128;
inline constexpr int max_coordinates = 64;
/// Keys lie in chunks of this many tokens, channel after channel within each.
inline constexpr Index chunk_tokens = 2 * tile_tokens;

/// The keys and values of a context, in one head.
class HeadMemory {
 public:
  /// Has room for `count` tokens. They are kept in bfloat16 if that is asked for and available.
  HeadMemory(Index count, Index width, Arithmetic arithmetic);

  /// Keeps a tile of keys and one of values, for the tokens from `first`, a multiple of
  /// `tile_tokens`. Threads may keep different tiles at once.
  void keep(Index first, Index tokens, const float* keys, const float* values);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] bool paired() const { return paired_; }
  /// If paired, a key's entry holds two channels, and a value's two tokens.
  [[nodiscard]] const float* keys(Index chunk) const { return &entries_[2 * chunk * half()]; }
  [[nodiscard]] const float* values(Index chunk) const { return keys(chunk) + half(); }

 private:
  [[nodiscard]] Index half() const { return width_ * chunk_tokens / (paired_ ? 2 : 1); }

  Index count_;
  Index width_;
  bool paired_;
  AlignedFloats entries_;
};

/// Where the context's tokens lie, for scores that fall with distance.
struct KeyPlaces {
  KeyPlaces() = default;
  /// From `count` rows of `dims` coordinates.
  KeyPlaces(const float* coordinates, Index count, Index dims);

  /// The coordinates after this many are zero in every token, as padding is, and are left out.
  Index used = 0;
  AlignedFloats powers;  ///< In chunks, with the channels x_0, x_0^2, x_1 and so on.
};

/// A token's score for a key is query.key / sqrt(width) - sum_d g_d (x_d - x'_d)^2, where
/// g_d = exp(min(reach_d + resting_reach, max_log_reach)). The second term is a small difference of
/// large numbers, so it is always taken in single precision.
struct Attention {
  const float* queries = nullptr;  ///< A tile, as are the next two.
  const float* reaches = nullptr;
  const float* coordinates = nullptr;
  Index tokens = 0;  ///< A multiple of `width_block`.
  Index dims = 0;
  float resting_reach = 0;
  /// Adds a key whose score and value are zero, which lets a token attend to nothing.
  bool sink = false;
};

inline constexpr float max_log_reach = 4;

/// Writes the tile softmax(scores) values. The softmax runs along with the products, so one chunk
/// of scores is all that is ever stored.
void attend(const Attention& head, const HeadMemory& memory, const KeyPlaces& places, float* out);

}  // namespace posterity
