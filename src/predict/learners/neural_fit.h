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
  /// AdamW under a cosine schedule. It keeps the weights at which the `held` rows' loss was least.
  NeuralFit(const LabelledRows& rows, const LabelledRows& held, int num_classes, Random random);

  /// Rows by scores, from rows by columns.
  [[nodiscard]] Panel predict(const Panel& cells) const;

  void store(Archive& archive, Index columns, int num_classes);

 private:
  struct Layer {
    Panel weights;  ///< Inputs by outputs.
    Panel bias;     ///< One row.

    [[nodiscard]] Panel apply(const Panel& inputs) const;
    void store(Archive& archive);
  };
  class Optimiser;

  std::vector<Layer> layers_;
};

}  // namespace posterity
