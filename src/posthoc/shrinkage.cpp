#include "posthoc/shrinkage.h"

#include <ATen/ops/cat.h>

#include <cmath>
#include <limits>

#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {

double nll_tolerance(Likelihood likelihood) {
  return likelihood == Likelihood::regression ? 0.02 : 0.01;
}

at::Tensor row_nll(const Gaussian& marginals, const at::Tensor& targets) {
  const at::Tensor variances = marginals.covariance.to(at::kDouble);
  return ((marginals.mean - targets).to(at::kDouble).square() / variances + variances.log()) / 2;
}

at::Tensor row_nll(const at::Tensor& probabilities, const at::Tensor& labels) {
  const at::Tensor given = probabilities.gather(1, labels.unsqueeze(1)).to(at::kDouble);
  return -given.clamp_min(std::numeric_limits<float>::min()).log();
}

at::Tensor row_nll(const Gaussian& latent, const at::Tensor& targets, Likelihood likelihood,
                   const at::Tensor& noise) {
  if (likelihood == Likelihood::classification) {
    return row_nll(apply_link(latent, Link::probit), targets);
  }
  return row_nll({latent.mean, latent.covariance + per_output(noise, latent.mean, "The noise")},
                 targets);
}

bool is_harmless(const at::Tensor& nll, const at::Tensor& plain, Likelihood likelihood) {
  const at::Tensor excess = nll - plain;
  if (excess.size(0) == 0) return true;
  const at::Tensor mean = excess.mean(0);
  const at::Tensor error = (excess - mean).norm(2, 0) / excess.size(0);
  return (mean + error <= nll_tolerance(likelihood)).all().item<bool>();
}

double least_shrinkage(const std::function<bool(double)>& harmless) {
  if (harmless(1)) return 1;
  constexpr double most = 1e16;  // Nothing is left of a variance in float64.
  double low = 1;
  double high = 10;
  while (high < most && !harmless(high)) low = std::exchange(high, high * high);
  while (high > 2 * low) {
    const double middle = std::sqrt(low * high);
    (harmless(middle) ? high : low) = middle;
  }
  return high;
}

std::vector<Batch> rows_to_check(const Batches& data, std::uint64_t seed) {
  constexpr std::int64_t most_rows = 1024;
  constexpr std::int64_t rows_at_once = 128;
  std::vector<Batch> runs;
  for (const Batch& group : draw_rows(data, most_rows, ~seed).groups) {
    for (Batch& part : split(group, rows_at_once)) runs.push_back(std::move(part));
  }
  return runs;
}

bool Marginals::are_harmless(double shrinkage, const at::Tensor& noise,
                             const at::Tensor& plain_noise) const {
  const auto& [mean, variances] = latent;
  return is_harmless(row_nll({mean, variances / shrinkage}, targets, likelihood, noise),
                     row_nll({mean, variances * 0}, targets, likelihood, plain_noise), likelihood);
}

double Marginals::least_shrinkage(const at::Tensor& noise) const {
  return posthoc::least_shrinkage(
      [&](double shrinkage) { return are_harmless(shrinkage, noise, noise); });
}

Marginals marginals_on(const Posterior& posterior, const std::vector<Batch>& rows) {
  const Likelihood likelihood = posterior.task().likelihood;
  std::vector<at::Tensor> means;
  std::vector<at::Tensor> variances;
  std::vector<at::Tensor> targets;
  for (const Batch& batch : rows) {
    const Gaussian latent = posterior.latent(batch.inputs, Covariance::diagonal);
    const Labelled kept = labelled(latent.mean.to(at::kDouble), batch.targets, likelihood);
    means.push_back(kept.outputs);
    targets.push_back(kept.targets);
    variances.push_back(masked_rows(latent.covariance.flatten(0, -2), kept.mask));
  }
  return {likelihood, {at::cat(means), at::cat(variances)}, at::cat(targets)};
}

}  // namespace posterity::posthoc
