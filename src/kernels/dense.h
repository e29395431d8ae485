// Single-precision kernels for the networks. Matrices lie row after row.
#pragma once

#include <cstdint>
#include <span>

#include "posterity/matrix.h"

namespace posterity {

/// The widths that these kernels run along are multiples of this.
inline constexpr int width_block = 16;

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
};

/// left * right + bias.
void multiply(const Product& product, float* out);

/// Gives each row of `x` mean 0 and variance 1 (with 1e-5 added), then applies gain and bias.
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
