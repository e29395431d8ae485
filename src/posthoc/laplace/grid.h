// Choosing the prior and the noise by how well they predict rows, without differentiating the rows
// again for each candidate.
#pragma once

#include "posthoc/laplace/linearisation.h"
#include "posthoc/passes.h"

namespace posterity::posthoc {

struct GridModel {
  const Posterior& posterior;
  const Linearisation& linearisation;
  RunLength rows_at_once;
  /// What does not depend on the hyperparameters.
  std::function<Jacobian(const Inputs&, JacobianOptions)> jacobian;
  std::function<void(const Hyperparameters&)> set;
  std::function<at::Tensor(const Jacobian&, Covariance)> covariance;
  /// Unless empty, speeds up `covariance` for a Jacobian that it is given many times.
  std::function<Jacobian(const Jacobian&)> prepare = {};
  bool takes_contrasts = true;  ///< Whether `covariance` takes a Jacobian of the logits' contrasts.
};

/// Link::centred_probit, without the full covariance.
[[nodiscard]] at::Tensor centred_probabilities(const GridModel& model, const Inputs& inputs);

/// Sets the best candidate, and returns each one's negative log likelihood: infinite where its
/// precision is not positive definite. If it throws, any candidate may be set.
std::vector<double> search_grid(const GridModel& model, const Batches& validation,
                                const GridSearch& options);

// In the two below, `set` takes its precision as a factor on the one that was first chosen.

/// Raises the precision until, on a draw of the data's `rows`, the posterior is harmless. Then it
/// moves on for as long as that is clearly better.
void check_precision_on(const GridModel& model, const Batches& data, std::int64_t rows,
                        std::uint64_t seed);

/// Searches the precision, if asked, and the noise, if asked, for the best validation score.
void search_unset(const GridModel& model, const Batches& validation, bool precision, bool noise,
                  const OnProgress& progress);

}  // namespace posterity::posthoc
