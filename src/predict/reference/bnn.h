// Inference in the Bayesian neural network.
#pragma once

#include "predict/posterior.h"
#include "predict/reference/inference.h"

namespace posterity::inference {

/// The joint density of the classes and the weights, in the layout of `Perceptron`.
class NetworkTarget final : public Target {
 public:
  NetworkTarget(const BnnPrior& prior, const DataSet& known);

  [[nodiscard]] std::unique_ptr<Target> clone() const override;
  [[nodiscard]] double evaluate(const Vector& position, Vector& gradient) override;
  [[nodiscard]] Vector draw_from_prior(Random& random) const override;
  /// Units can change places and signs, so chains need not agree on the weights. These are the log
  /// likelihood, the weights' squared norm and the logits of up to 16 known rows.
  [[nodiscard]] Vector identified(const Vector& position) override;

 private:
  BnnPrior prior_;
  Index rows_;
  Matrix points_;
  std::vector<double> signs_;
  Matrix units_;
  std::vector<double> logits_;
};

/// Predicts with the mean of the class probabilities under each row of weights.
[[nodiscard]] std::unique_ptr<Posterior> average_networks(const BnnPrior& prior, Matrix weights);

}  // namespace posterity::inference
