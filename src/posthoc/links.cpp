// From a Gaussian over outputs to draws and to probabilities.
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_eigh.h>

#include <numbers>

#include "posterity/posthoc/posterior.h"
#include "posthoc/checks.h"
#include "posthoc/observed.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

/// R with R R' equal to the covariance, or to each of a batch.
at::Tensor root_of(const at::Tensor& covariance) {
  const auto [factor, failures] = at::linalg_cholesky_ex(covariance);
  if (!failures.any().item<bool>()) return factor;
  const auto [values, vectors] = at::linalg_eigh(covariance);
  return vectors * values.clamp_min(0).sqrt().unsqueeze(-2);
}

/// Conditions the logits on a zero sum, and takes the mean of the matching Dirichlet.
at::Tensor bridge(const Gaussian& logits, const at::Tensor& variances, bool normalise) {
  const double classes = logits.mean.size(1);
  const at::Tensor sums = logits.covariance.dim() == 3 ? logits.covariance.sum(2) : variances;
  const at::Tensor total = sums.sum(1, true);
  at::Tensor mean = logits.mean - sums * logits.mean.sum(1, true) / total;
  at::Tensor variance = variances - sums.square() / total;
  if (!variance.gt(0).all().item<bool>()) {
    throw InputError("The bridge needs a variance above zero for each logit. Use the probit link.");
  }
  if (normalise) {
    const at::Tensor scale = variance.mean(1, true) / std::sqrt(classes / 2);
    mean = mean / scale.sqrt();
    variance = variance / scale;
  }
  // In logarithms, since exp(mean) overflows for a confident network.
  const at::Tensor growing = mean + mean.neg().logsumexp(1, true) - 2 * std::log(classes);
  const at::Tensor constant = mean.new_full({}, std::log(1 - 2 / classes));
  return (growing.logaddexp(constant) - variance.log()).softmax(1);
}

}  // namespace

at::Tensor draw(const Gaussian& gaussian, const DrawOptions& options) {
  require_positive(options.count, "n_samples");
  const auto& [mean, covariance] = gaussian;
  require_finite(covariance, "the covariance");
  require_memory(3.0 * options.count * mean.nbytes(), mean.device(), "Drawing",
                 "Take fewer draws or fewer rows.");
  const at::Tensor noise = standard_normal({options.count, mean.size(0), mean.size(1)},
                                           generator_from(options.seed), mean.options());
  if (options.covariance == Covariance::diagonal) {
    return mean + noise * covariance.clamp_min(0).sqrt();
  }
  const at::Tensor root = root_of(covariance);
  if (options.covariance == Covariance::joint) {
    return mean + noise.flatten(1).mm(root.t()).view(noise.sizes());
  }
  return mean + root.bmm(noise.permute({1, 2, 0})).permute({2, 0, 1});
}

at::Tensor logit_contrasts(const at::Tensor& logits) {
  const std::int64_t classes = logits.size(1);
  const at::Tensor all =
      (at::eye(classes, logits.options()) * classes - 1) / std::max<std::int64_t>(classes - 1, 1);
  return classes == 2 ? all.slice(0, 0, 1) : all;
}

at::Tensor centred_probit(const at::Tensor& logits, const at::Tensor& variances) {
  return apply_link({logits - logits.mean(1, true), variances}, Link::probit);
}

at::Tensor apply_link(const Gaussian& logits, Link link, const DrawOptions& draws) {
  const bool full = logits.covariance.dim() == 3;
  if (link == Link::mc) {
    const Covariance form = full ? Covariance::full : Covariance::diagonal;
    return draw(logits, {draws.count, form, draws.seed}).softmax(2).mean(0);
  }
  if (link == Link::centred_probit) {
    const at::Tensor contrasts = logit_contrasts(logits.mean);
    return centred_probit(logits.mean,
                          full ? (contrasts.matmul(logits.covariance) * contrasts).sum(2)
                               : logits.covariance.mm(contrasts.square().t()));
  }
  const at::Tensor variances = full ? logits.covariance.diagonal(0, 1, 2) : logits.covariance;
  if (link != Link::probit) return bridge(logits, variances, link == Link::bridge_norm);
  return (logits.mean * (variances.clamp_min(0) * (std::numbers::pi / 8) + 1).rsqrt()).softmax(1);
}

}  // namespace posterity::posthoc
