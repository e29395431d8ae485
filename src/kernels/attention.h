// Single-precision kernels for the transformers. Matrices lie row after row.
#pragma once

#include <span>

#include "posterity/matrix.h"

namespace posterity {

/// The keys and the channels of a head come in groups of this many.
inline constexpr int key_block = 8;
inline constexpr int max_key_width = 256;

/// One head of attention.
struct Attention {
  const float* queries = nullptr;  ///< `rows` by `key_width`, already scaled.
  /// For each row, the score of one more key, whose value is zero. It lets a row attend to nothing.
  const float* sinks = nullptr;
  /// `key_width` by `count`, each line padded with zeros to a multiple of `key_block`.
  const float* keys = nullptr;
  const float* values = nullptr;  ///< `count` by `value_width`.
  Index rows = 0;
  Index count = 0;
  Index key_width = 0;    ///< Up to `max_key_width`.
  Index value_width = 0;  ///< A multiple of `key_block`, up to `max_key_width`.
};

/// softmax(queries keys) values, with row i written at out + i * stride. The softmax runs along
/// with the products, so the scores of a few rows and keys are all that is ever stored. A row's
/// result does not depend, in any bit, on the other rows.
void attend(const Attention& head, float* out, Index stride);

/// out = silu(first half of the row) * its second half, for rows of 2 * `width`.
void gate_rows(const float* x, Index rows, Index width, float* out);

/// Replaces x by exp(x), with x limited to [-60, 60]. The length is a multiple of `width_block`.
void exponentiate(std::span<float> x);

/// A bell curve with Student-t tails: -power ln(1 + ((y - centre) * sharpness)^2).
struct Bell {
  float centre = 0;
  float sharpness = 0;
  float power = 0;
};

/// Replaces each logit by exp(logit + offset + bell(position) - the largest such sum). The length
/// is a multiple of `width_block`.
void bell_masses(const Bell& bell, const float* positions, const float* offsets,
                 std::span<float> logits);

}  // namespace posterity
