#include "predict/learners/loss.h"

#include <algorithm>
#include <cmath>

#include "kernels/descent.h"

namespace posterity {

std::vector<float> resting_scores(const LabelledRows& rows, int num_classes) {
  if (num_classes == 0) return {0};
  std::vector<double> counts(num_classes, 0.5);
  for (Index i = 0; i < rows.cells.cols(); ++i) {
    counts[static_cast<Index>(rows.targets[i])] += rows.weights[i];
  }
  if (num_classes == 2) return {static_cast<float>(std::log(counts[1] / counts[0]))};
  std::vector<float> scores;
  const double most = std::ranges::max(counts);
  scores.reserve(counts.size());
  for (const double count : counts) scores.push_back(static_cast<float>(std::log(count / most)));
  return scores;
}

Panel expectations_of(Panel scores, int num_classes) {
  if (num_classes > 0) to_chances(scores);
  return scores;
}

double total_loss(const LabelledRows& rows, int num_classes, Panel scores) {
  const Panel expected = expectations_of(std::move(scores), num_classes);
  double total = 0;
  for (Index i = 0; i < expected.cols(); ++i) {
    const float y = rows.targets[i];
    const float miss = std::abs(y - expected[0][i]);
    const float chance = num_classes > 2 ? expected[static_cast<Index>(y)][i] : 1 - miss;
    total += rows.weights[i] * (num_classes == 0 ? miss * miss : -std::log(chance + 1e-6F));
  }
  return total;
}

}  // namespace posterity
