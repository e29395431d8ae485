// The check that every default ends with: a posterior is only as wide as leaves the negative log
// likelihood of the data close to the network's own.
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

/// What a default may cost in nats, for each row and output. For regression that is a variance a
/// third too large, at which a 90% interval covers 94%.
[[nodiscard]] double nll_tolerance(Likelihood likelihood);

// Negative log likelihoods in float64, less their constants, of rows with checked targets.

/// Rows by outputs, for variances that include the noise.
[[nodiscard]] at::Tensor row_nll(const Gaussian& marginals, const at::Tensor& targets);
/// Rows by 1.
[[nodiscard]] at::Tensor row_nll(const at::Tensor& probabilities, const at::Tensor& labels);
/// Either, for latent marginals: with `noise` variances added, or through the probit link.
[[nodiscard]] at::Tensor row_nll(const Gaussian& latent, const at::Tensor& targets,
                                 Likelihood likelihood, const at::Tensor& noise);

/// Whether, for each output, the mean excess over `plain` and its standard error together are
/// within the tolerance.
[[nodiscard]] bool is_harmless(const at::Tensor& nll, const at::Tensor& plain,
                               Likelihood likelihood);

/// The least factor from 1 upwards at which `harmless` holds, to within a half of it. It is taken
/// to hold from some factor on, and is asked a dozen times at most.
[[nodiscard]] double least_shrinkage(const std::function<bool(double)>& harmless);

/// A draw of enough rows to tell the tolerance from chance, in runs of moderate size.
[[nodiscard]] std::vector<Batch> rows_to_check(const Batches& data, std::uint64_t seed);

/// A fit's latent means and variances at labelled rows, for a method whose covariance can be
/// scaled.
struct Marginals {
  Likelihood likelihood = Likelihood::regression;
  Gaussian latent;
  at::Tensor targets;

  /// With the variances divided by `shrinkage` and `noise` added, beside the means with
  /// `plain_noise`.
  [[nodiscard]] bool are_harmless(double shrinkage, const at::Tensor& noise,
                                  const at::Tensor& plain_noise) const;
  /// The least at which they are, beside the means with the same noise.
  [[nodiscard]] double least_shrinkage(const at::Tensor& noise) const;
};
[[nodiscard]] Marginals marginals_on(const Posterior& posterior, const std::vector<Batch>& rows);

}  // namespace posterity::posthoc
