// A multilayer perceptron, fitted to one table. It finds smooth interactions that take trees and
// kernels many more rows.
#pragma once

#include <vector>

#include "posterity/random.h"
#include "predict/learners/loss.h"

namespace posterity {

class Archive;

class NeuralFit {
 public:
  NeuralFit() = default;
  /// Whitened descent under a cosine schedule. It keeps the weights at which the `held` rows' loss
  /// was least.
  /// `noise` is the share of the target that other fits leave unexplained.
  NeuralFit(const LabelledRows& rows, const LabelledRows& held, int num_classes, float noise,
            Random random);

  /// Scores by rows, from columns by rows.
  [[nodiscard]] Panel predict(const Panel& cells) const;

  void store(Archive& archive, Index columns, int num_classes);

 private:
  class Optimiser;

  /// Rows by scores, from rows that start with a 1.
  [[nodiscard]] Panel forward(const Panel& inputs) const;

  /// Inputs by outputs. Each layer's first input is 1, so that it needs no bias.
  std::vector<Panel> layers_;
};

}  // namespace posterity
