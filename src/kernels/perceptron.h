// Double-precision kernels for a classifier with one hidden layer and one logit.
#pragma once

#include "posterity/matrix.h"

namespace posterity {

/// logit(x) = sqrt(2) (c + the sum over units of v f(w . x + b)): the difference of two logits
/// whose weights have the prior of v and c.
struct Perceptron {
  /// Each unit's w, b and v, and then c.
  const double* weights = nullptr;
  Index hidden = 0;
  bool is_linear = false;  ///< Whether f is the identity, and not tanh.
};

/// `points` is inputs by points, a multiple of `point_block` of them. Writes each unit's f to
/// `units`, which is units by points, and the logits.
void run_perceptron(const Perceptron& network, MatrixView points, double* units, double* logits);

/// The log likelihood of `signs` (1 for class 1, -1 for class 0 and 0 for padding), and its
/// gradient in the weights. Takes the results of `run_perceptron`, and overwrites them.
[[nodiscard]] double score_perceptron(const Perceptron& network, MatrixView points,
                                      const double* signs, double* units, double* logits,
                                      double* gradient);

/// Adds each logit's probability of class 0 to `zeros`, and that of class 1 to `ones`.
void add_class_probabilities(const double* logits, Index count, double* zeros, double* ones);

}  // namespace posterity
