// The steps of gradient descent on a small perceptron that are not products of panels.
#pragma once

#include "kernels/panels.h"

namespace posterity {

/// Replaces each z by z (1 + z / sqrt(1 + z^2)) / 2, a smooth ramp, and returns the derivatives.
Panel soft_rectify(Panel& values);

/// Entry by entry.
void multiply_by(const Panel& factors, Panel& values);

/// values = kept values + share added.
void mix_in(const Panel& added, float share, float kept, Panel& values);

/// Replaces logits, classes by rows, by probabilities. A single line holds the log odds of one.
void to_chances(Panel& logits);

struct AdamStep {
  static constexpr float mean_memory = 0.9F;
  static constexpr float square_memory = 0.98F;
  static constexpr float epsilon = 1e-8F;

  float rate = 0;
  float decay = 0;  ///< Each weight loses this times the rate of itself.
  Index count = 1;  ///< Of steps, this one included.
};

/// One step of AdamW, which also updates the running moments of the gradient.
void adam_update(const Panel& gradient, AdamStep step, Panel& means, Panel& squares,
                 Panel& weights);

}  // namespace posterity
