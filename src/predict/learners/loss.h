// The loss that boosted trees and the perceptron descend: squared error, or a softmax's log loss.
#pragma once

#include <span>
#include <vector>

#include "kernels/panels.h"

namespace posterity {

struct LabelledRows {
  Panel cells;                 ///< Columns by rows.
  std::vector<float> targets;  ///< Standardised numbers, or classes.
  std::vector<float> weights;  ///< About 1 on average.
};

/// A number has one score. So have two classes: the log odds of the second.
[[nodiscard]] constexpr int num_scores(int num_classes) {
  return num_classes > 2 ? num_classes : 1;
}

/// The scores that fit best without any input.
[[nodiscard]] std::vector<float> resting_scores(const LabelledRows& rows, int num_classes);

/// The numbers, or the probabilities, that scores stand for. Both are scores by rows.
[[nodiscard]] Panel expectations_of(Panel scores, int num_classes);

/// What a row's expectation of score k should have been. The loss's gradient is the difference.
[[nodiscard]] inline float observed(float target, int num_classes, int k) {
  if (num_classes <= 2) return target;
  return target == static_cast<float>(k) ? 1 : 0;
}

/// The weighted sum of the rows' losses.
[[nodiscard]] double total_loss(const LabelledRows& rows, int num_classes, Panel scores);

}  // namespace posterity
