// The steps from a latent Gaussian to a score, for callers that already hold one.
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

/// What `Posterior::predict` makes of `Posterior::latent`.
[[nodiscard]] Gaussian observed(const Gaussian& latent, Covariance form, const Task& task,
                                double noise_variance);

/// The negative log likelihood of the targets, summed over rows. The covariance is the full one.
[[nodiscard]] double summed_nll(const Gaussian& prediction, const at::Tensor& targets);
[[nodiscard]] double summed_nll(const at::Tensor& probabilities, const at::Tensor& targets);

}  // namespace posterity::posthoc
