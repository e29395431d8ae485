// Where a sparse process starts, and the steps that fit it.
#include <ATen/ops/eye.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include <cmath>

#include "posterity/posthoc/sparse_gp.h"
#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/residuals.h"
#include "posthoc/shrinkage.h"
#include "posthoc/sparse/inducing.h"

namespace posterity::posthoc {
namespace {

void check(const SparseFitOptions& options) {
  if (options.iterations < 0) {
    throw InputError(fmt::format("iterations: expected 0 or more, found {}.", options.iterations));
  }
  require_positive(options.rate, "lr");
  require_positive(options.decay, "scheduler_gamma");
  require_positive(options.decay_steps.value_or(1), "scheduler_steps");
  require_positive(options.validation_steps, "val_steps");
}

}  // namespace

void SparseGp::start(Inducing inducing, const Residuals& residuals, Start how) {
  const std::int64_t count = inducing.classes.numel();
  const at::TensorOptions exact = inducing.classes.options().dtype(at::kDouble);
  const bool regression = task().likelihood == Likelihood::regression;
  const at::Tensor noise = regression && !options_.noise_variance
                               ? residuals.mean_square().to(exact)
                               : at::full({1}, options_.noise_variance.value_or(1), exact);
  set_per_token(residuals.per_token());
  chooses_scale_ = how.chooses_scale;
  inducing_ = std::move(inducing);
  factor_ = at::eye(count, exact);
  log_noise_variance_ = noise.log();
  surrogate_mean_ = how.surrogate ? at::zeros({count, 1}, exact) : at::Tensor();
  surrogate_offset_ = surrogate_log_noise_ = at::Tensor();
  if (!regression || !chooses_scale_) return;

  // Each point stands for its share of the observations.
  const at::Tensor offset = residuals.target_mean().to(exact);
  const double share = 1.0 * residuals.rows() * offset.numel() / count;
  factor_ = noise.expand_as(offset).index_select(0, inducing_.classes).div(share).rsqrt().diag();
  if (!how.surrogate) return;
  surrogate_offset_ = offset;
  surrogate_log_noise_ =
      residuals.target_variance().to(exact).log().add(log_noise_variance_).div(2);
}

at::Tensor SparseGp::signal_variance(const Residuals& residuals) {
  constexpr double reach = 100;  // Adam takes some 500 steps to cover this factor.
  return residuals.target_variance().minimum(residuals.mean_square().mul(reach));
}

void SparseGp::set_prior_variance(const Inputs& rows, const at::Tensor& wanted) {
  const c10::NoGradGuard guard;
  const at::Tensor prior = kernel(rows.slice(0, 32), Covariance::diagonal).prior.to(at::kDouble);
  const auto ratio = prior.div(wanted.to(prior.device())).mean().item<double>();
  if (ratio > 0 && std::isfinite(ratio)) scale_kernel(1 / ratio);
}

void SparseGp::shrink_until_harmless(const Batches& data) {
  const c10::NoGradGuard guard;
  const Marginals answers = marginals_on(*this, rows_to_check(data, options_.seed));
  at::Tensor errors = noise_variances();
  if (task().likelihood == Likelihood::regression && !options_.noise_variance) {
    const at::Tensor squares = answers.latent.mean.sub(answers.targets).square().mean(0);
    errors = squares.where(squares.gt(0), errors);
  }
  if (answers.are_harmless(1, noise_variances(), errors)) return;
  // The trained noise has made room for the variance that now goes.
  log_noise_variance_.copy_(errors.log());
  // The kernel times c and L over the root of c give c times the covariance.
  const double shrinkage = answers.least_shrinkage(errors);
  scale_kernel(1 / shrinkage);
  factor_.mul_(std::sqrt(shrinkage));
}

at::Tensor SparseGp::unit_of(const at::Tensor* place) const {
  if (!chooses_scale_) return {};
  if (place == &factor_) {
    const at::Tensor lengths = factor_.detach().tril().norm(2, 1, /*keepdim=*/true);
    return lengths.where(lengths.gt(0), 1);
  }
  const Inputs& locations = inducing_.locations;
  const auto is_it = [&](const auto& entry) { return &entry.second == place; };
  if (place != &locations.x && std::ranges::none_of(locations.extra, is_it)) return {};
  return input_units(place->detach());
}

std::vector<at::Tensor*> SparseGp::state() {
  std::vector<at::Tensor*> tensors = kernel_state();
  tensors.insert(tensors.end(), {&factor_, &log_noise_variance_, &surrogate_mean_,
                                 &surrogate_log_noise_, &inducing_.locations.x});
  for (auto& [name, tensor] : inducing_.locations.extra) tensors.push_back(&tensor);
  std::erase_if(tensors, [](auto* t) { return !t->defined() || !t->is_floating_point(); });
  return tensors;
}

SparseHistory SparseGp::train(const Batches& data, const SparseFitOptions& options,
                              Validation validation) {
  check(options);
  std::int64_t rows = 0;
  std::int64_t steps_in_pass = 0;
  for_each_batch(data, [&](const Batch& batch) {
    rows += batch.inputs.rows();
    ++steps_in_pass;
  });

  const c10::AutoGradMode gradients_on(true);
  const std::vector<at::Tensor*> places = state();
  const auto values = [&] {
    std::vector<at::Tensor> copies;
    copies.reserve(places.size());
    for (const at::Tensor* place : places) copies.push_back(place->detach().clone());
    return copies;
  };
  const auto put = [&](const std::vector<at::Tensor>& tensors) {
    for (std::size_t i = 0; i < places.size(); ++i) *places[i] = tensors[i];
  };
  const std::vector<at::Tensor> leaves = values();
  for (const at::Tensor& leaf : leaves) leaf.requires_grad_(true);
  put(leaves);
  const auto keep_values = c10::make_scope_exit([&] {
    for (at::Tensor* place : places) *place = place->detach();
  });

  SparseHistory history;
  std::vector<at::Tensor> best;
  const auto improves = [&] {
    const bool stops = validation == Validation::stopping;
    std::vector<double>& scores = history.validation_nll;
    scores.push_back(negative_log_likelihood(*this, *options.validation,
                                             stops ? Link::mc : Link::probit,
                                             {.count = 2048, .seed = options_.seed}));
    if (options.after_validation) options.after_validation();
    if (!stops) return true;
    if (scores.size() > 1 && !(scores.back() < scores[scores.size() - 2])) return false;
    best = values();
    return true;
  };
  if (options.validation) improves();

  std::vector<at::Tensor> units;
  units.reserve(places.size());
  for (const at::Tensor* place : places) units.push_back(unit_of(place));
  Adam adam(leaves, units);
  Cycle cycle(data);
  for (std::int64_t step = 1; step <= options.iterations && !history.stopped_early; ++step) {
    const std::int64_t decays = (step - 1) / options.decay_steps.value_or(steps_in_pass);
    const double rate = options.rate * std::pow(options.decay, decays);
    history.losses.push_back(adam.minimise(loss(cycle.next(), rows), rate));
    if (options.progress) {
      options.progress({"training", step, options.iterations, history.losses.back()});
    }
    const bool validated = options.validation && validation == Validation::stopping;
    if (step == options.iterations && chooses_scale_ && !validated) shrink_until_harmless(data);
    if (options.validation &&
        (step % options.validation_steps == 0 || step == options.iterations)) {
      history.stopped_early = !improves();
    }
  }
  if (history.stopped_early) put(best);
  return history;
}

}  // namespace posterity::posthoc
