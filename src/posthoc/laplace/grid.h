// Choosing hyperparameters on validation data, without differentiating it again for each.
#pragma once

#include "posthoc/laplace/linearisation.h"

namespace posterity::posthoc {

struct GridModel {
  const Posterior& posterior;
  std::int64_t rows_at_once = 1;
  /// What does not depend on the hyperparameters.
  std::function<Jacobian(const Inputs&)> jacobian;
  std::function<void(const Hyperparameters&)> set;
  std::function<at::Tensor(const Jacobian&, Covariance)> covariance;
};

/// Sets the best candidate, and returns each one's negative log likelihood: infinite where its
/// precision is not positive definite. If it throws, any candidate may be set.
std::vector<double> search_grid(const GridModel& model, const Batches& validation,
                                const GridSearch& options);

}  // namespace posterity::posthoc
