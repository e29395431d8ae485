#include "predict/learners/loss.h"

#include <algorithm>
#include <cmath>

namespace posterity {

std::vector<float> resting_scores(const LabelledRows& rows, int num_classes) {
  if (num_classes == 0) return {0};
  std::vector<double> counts(num_classes, 0.5);
  for (Index i = 0; i < rows.cells.rows(); ++i) {
    counts[static_cast<Index>(rows.targets[i])] += rows.weights[i];
  }
  if (num_classes == 2) return {static_cast<float>(std::log(counts[1] / counts[0]))};
  std::vector<float> scores;
  const double most = std::ranges::max(counts);
  scores.reserve(counts.size());
  for (const double count : counts) scores.push_back(static_cast<float>(std::log(count / most)));
  return scores;
}

void to_expectations(const float* scores, int num_classes, float* expectations) {
  constexpr float least_logit = -30;  // Keeps clear of the slow, subnormal numbers.
  if (num_classes <= 2) {
    expectations[0] =
        num_classes == 0 ? scores[0] : 1 / (1 + std::exp(-std::max(scores[0], least_logit)));
    return;
  }
  const float top = *std::max_element(scores, scores + num_classes);
  float total = 0;
  for (int c = 0; c < num_classes; ++c) {
    total += expectations[c] = std::exp(std::max(scores[c] - top, least_logit));
  }
  for (int c = 0; c < num_classes; ++c) expectations[c] /= total;
}

double total_loss(const LabelledRows& rows, int num_classes, const float* scores, Index stride) {
  std::vector<float> expected(num_scores(num_classes));
  double total = 0;
  for (Index i = 0; i < rows.cells.rows(); ++i) {
    to_expectations(scores + i * stride, num_classes, expected.data());
    const float y = rows.targets[i];
    const float miss = std::abs(y - expected[0]);
    const float chance = num_classes > 2 ? expected[static_cast<Index>(y)] : 1 - miss;
    total += rows.weights[i] * (num_classes == 0 ? miss * miss : -std::log(chance + 1e-6F));
  }
  return total;
}

}  // namespace posterity
