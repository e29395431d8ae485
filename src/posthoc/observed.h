// The steps from a latent Gaussian to a score, for callers that already hold one.
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

/// What `Posterior::predict` makes of `Posterior::latent`.
[[nodiscard]] Gaussian observed(const Gaussian& latent, Covariance form, const Task& task,
                                const at::Tensor& noise_variances);

/// The negative log likelihood of the targets, summed over the labelled rows or tokens. The
/// covariance is the full one.
[[nodiscard]] double summed_nll(const Gaussian& prediction, const at::Tensor& targets);
[[nodiscard]] double summed_nll(const at::Tensor& probabilities, const at::Tensor& targets);

/// K by C: each logit less the mean of the others. For two classes, one row stands for both.
[[nodiscard]] at::Tensor logit_contrasts(const at::Tensor& logits);
/// Link::centred_probit, from the B by K variances of those.
[[nodiscard]] at::Tensor centred_probit(const at::Tensor& logits, const at::Tensor& variances);

}  // namespace posterity::posthoc
