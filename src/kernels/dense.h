// Single-precision kernels for the networks. Matrices lie row after row.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/aligned.h"
#include "posterity/matrix.h"

namespace posterity {

/// The widths that these kernels run along are multiples of this.
inline constexpr int width_block = 16;

/// The format of the numbers that a product multiplies. Its sums are always single precision.
enum class Arithmetic : std::uint8_t {
  float32,
  /// Eight significant bits, at twice the speed. Processors that lack it use float32.
  bfloat16,
};

[[nodiscard]] bool has_bfloat16();

/// Rounds rows 2k and 2k + 1 to bfloat16, and puts both in the entries of row k. Returns nothing if
/// the processor lacks that format or the rows are odd in number.
[[nodiscard]] AlignedFloats pair_rows(const float* matrix, Index rows, Index width);

/// What `multiply` does with the product.
enum class Finish : std::uint8_t { store, relu, add };

struct Product {
  const float* left = nullptr;   ///< rows by inner.
  const float* right = nullptr;  ///< inner by width.
  const float* bias = nullptr;   ///< Added to every row.
  Index rows = 0;
  Index inner = 0;
  Index width = 0;
  Finish finish = Finish::store;
  /// If `pair_rows(right)` is given, `left` is rounded too and the product is taken in bfloat16.
  const float* pairs = nullptr;
};

/// left * right + bias.
void multiply(const Product& product, float* out);

inline constexpr float norm_epsilon = 1e-5F;

/// Gives each row of `x` mean 0 and variance 1 (with `norm_epsilon` added), then applies gain and
/// bias.
void normalise_rows(const float* x, Index rows, Index width, const float* gain, const float* bias,
                    float* out);

/// out[a][b] = relu(pairs[a][b] + first[a] + second[b]), for `count` tokens.
void join_pairs(const float* pairs, const float* first, const float* second, Index count,
                Index width, float* out);

/// Attention with a head for each channel. Row a of `out` has two halves: the sum over b of
/// softmax_b(logits[a][b]) * (pairs[a][b] + values[b]), and an eighth of the plain sum of
/// pairs[a][b].
void attend_pairs(const float* logits, const float* pairs, const float* values, Index count,
                  Index width, float* out);

/// Replaces x by sign(x) ln(1 + |x|), limited to [-10, 10]; NaN becomes 0. The length is a
/// multiple of `width_block`.
void squash(std::span<float> x);

}  // namespace posterity
