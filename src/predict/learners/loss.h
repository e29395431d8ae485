// The loss that boosted trees and the perceptron descend: squared error, or a softmax's log loss.
#pragma once

#include <span>
#include <vector>

#include "kernels/panels.h"

namespace posterity {

struct LabelledRows {
  Panel cells;                 ///< Rows by columns.
  std::vector<float> targets;  ///< Standardised numbers, or classes.
  std::vector<float> weights;  ///< About 1 on average.
};

/// A number has one score. So have two classes: the log odds of the second.
[[nodiscard]] constexpr int num_scores(int num_classes) {
  return num_classes > 2 ? num_classes : 1;
}

/// The scores that fit best without any input.
[[nodiscard]] std::vector<float> resting_scores(const LabelledRows& rows, int num_classes);

/// Writes the number, or the probabilities, that a row's scores stand for.
void to_expectations(const float* scores, int num_classes, float* expectations);

/// What a row's expectation of score k should have been. The loss's gradient is the difference.
[[nodiscard]] inline float observed(float target, int num_classes, int k) {
  if (num_classes <= 2) return target;
  return target == static_cast<float>(k) ? 1 : 0;
}

/// The weighted sum of the rows' losses. A row's scores lie `stride` after those of the last.
[[nodiscard]] double total_loss(const LabelledRows& rows, int num_classes, const float* scores,
                                Index stride);

}  // namespace posterity
