// The masses that the networks' heads give to buckets of the target.
#pragma once

#include <span>

#include "kernels/dense.h"

namespace posterity {

/// A bell curve with Student-t tails: -power ln(1 + ((y - centre) * inverse_width)^2).
struct Bell {
  float centre = 0;
  float inverse_width = 0;
  float power = 0;
};

/// Replaces each logit by exp(unit * logit + offset + bell(position) - the largest such sum). The
/// length is a multiple of `width_block`.
void bell_masses(const Bell& bell, const float* positions, const float* offsets, float unit,
                 std::span<float> logits);

/// Adds to masses[i] `weight` times the mass that a logistic distribution has between borders i
/// and i + 1. Both arrays are readable for `width_block` entries past `count`.
void add_logistic_masses(const float* borders, Index count, float location, float scale,
                         float weight, float* masses);

}  // namespace posterity
