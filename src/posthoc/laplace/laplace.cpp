#include "posterity/posthoc/laplace.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "posthoc/checks.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/laplace/grid.h"
#include "posthoc/optimism.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

Selection selection_for(const Network& network, const LaplaceOptions& options,
                        const std::optional<Inputs>& example) {
  const bool diagonal =
      options.structure == Structure::kron || options.structure == Structure::diag;
  if (options.subset == WeightSubset::all) {
    return {.parameters = trainable_parameters(network).parameters, .sparse_embeddings = diagonal};
  }
  if (options.subset == WeightSubset::subnetwork)
    return chosen_entries(network, options.subnetwork_indices);
  Selection selection = last_layer_parameters(network, example.value(), options.last_layer_name);
  selection.reduction = options.feature_reduction;
  return selection;
}

void check_precision_size(std::int64_t size, const Linearisation& model, Structure structure) {
  const std::int64_t tensors = std::ssize(model.shapes());
  if (size == 1) return;
  if (structure == Structure::gp)
    throw InputError("hessian_structure='gp' takes one prior_precision.");
  if (size == tensors || (size == model.size() && structure != Structure::kron)) return;
  throw InputError(fmt::format(
      "prior_precision has {} values. Expected 1, or {} for the tensors{}.", size, tensors,
      structure == Structure::kron ? "" : fmt::format(", or {} for the parameters", model.size())));
}

void check_mean_size(const at::Tensor& mean, const Linearisation& model) {
  if (mean.numel() == 1 || mean.numel() == model.size()) return;
  throw InputError(
      fmt::format("prior_mean has {} values. Expected 1 or {}.", mean.numel(), model.size()));
}

void check_precision(const at::Tensor& precision) {
  require_finite(precision, "prior_precision");
  if (precision.dim() > 1 || precision.numel() == 0) {
    throw InputError("prior_precision must be a number or a vector.");
  }
  require_positive(precision.min().item<double>(), "prior_precision");
}

}  // namespace

Prior Laplace::Fit::prior(const at::Tensor& precision, const at::Tensor& sigma,
                          const Laplace& laplace) const {
  const LaplaceOptions& options = laplace.options();
  check_precision_size(precision.numel(), model, options.structure);
  const at::Device device = model.options().device();
  // The gradients that the empirical Fisher squares each carry 1 / sigma^2.
  const int power = options.curvature == CurvatureKind::empirical_fisher && !first_format ? 4 : 2;
  return {precision.to(device, at::kDouble).flatten(),
          (sigma.to(device, at::kDouble).reshape({}).pow(power) * options.temperature).reciprocal(),
          model.shapes()};
}

at::Tensor Evidence::total() const { return log_likelihood - (log_det_ratio + scatter) / 2; }

Laplace Laplace::unfitted() const {
  Laplace fresh(network_, task(), options_);
  fresh.network_ = network_;
  if (precision_is_set_) fresh.set_prior_precision(prior_precision_);
  fresh.prior_mean_ = prior_mean_;
  fresh.sigma_noise_ = sigma_noise_;
  fresh.noise_is_set_ = noise_is_set_;
  if (noise_is_set_) fresh.noise_ratios_ = noise_ratios_;
  return fresh;
}

Laplace Laplace::without_data() const {
  if (options_.subset == WeightSubset::last_layer || options_.structure == Structure::gp) {
    throw InputError("Nothing is fitted yet. Call fit first.");
  }
  const c10::NoGradGuard guard;
  Laplace fresh = unfitted();
  const Network copy = snapshot(network_);
  Linearisation model(copy, selection_for(copy, options_, {}), {});
  check_mean_size(prior_mean_, model);
  Fitted nothing = empty_curvature(model, options_);
  fresh.fit_ = std::make_unique<Fit>(std::move(model), std::move(nothing));
  fresh.fit_->mean = prior_mean_.to(fresh.fit_->mean.options()).expand_as(fresh.fit_->mean);
  fresh.precision_is_set_ = true;
  return fresh;
}

Unseen Laplace::find_curvature(const Batches& data, const Fit* earlier,
                               const OnProgress& progress) {
  const Inputs example = first_batch(data).inputs;
  const Network copy = snapshot(network_);
  Linearisation model(copy, selection_for(copy, options_, example), example);
  check_precision_size(prior_precision_.numel(), model, options_.structure);
  check_mean_size(prior_mean_, model);
  if (noise_ratios_.defined()) {
    std::ignore = per_output(noise_ratios_, at::zeros({model.num_outputs()}), "sigma_noise");
  }
  if (earlier != nullptr && model.shapes() != earlier->model.shapes()) {
    throw InputError("Data can be added only while the same weights are selected.");
  }
  const Likelihood likelihood = task().likelihood;
  Archive before = earlier != nullptr ? earlier->plain.archive() : Archive();
  const Archive* start = earlier != nullptr ? &before : nullptr;
  Residuals residuals(task());
  Fitted plain = fit_curvature(model, options_, {data, {likelihood}, start, &residuals, progress});
  residuals.refuse_slips(!noise_is_set_);
  set_per_token(residuals.per_token());
  fit_ = std::make_unique<Fit>(std::move(model), std::move(plain));
  // Added rows are only a part of those that a classifier was trained on.
  const Unset unset{.noise = !noise_is_set_, .prior = !precision_is_set_ && earlier == nullptr};
  Unseen unseen = as_if_unseen(copy, {data, residuals}, task(), unset, options_.seed);
  if (likelihood == Likelihood::regression && !noise_is_set_ && earlier == nullptr) {
    noise_ratios_ = noise_ratios(unseen.residuals.mean_square().cpu());
  }
  if (!noise_ratios_.defined()) return unseen;
  if (earlier != nullptr) before = earlier->by_output.value().archive();
  fit_->ratios = noise_ratios_;
  fit_->by_output = fit_curvature(fit_->model, options_,
                                  {data, {likelihood, noise_ratios_}, start, nullptr, progress});
  return unseen;
}

void Laplace::fit(const Batches& data, const LaplaceFitOptions& options) {
  const Structure structure = options_.structure;
  const Fit* earlier = options.add ? fit_.get() : nullptr;
  if (earlier != nullptr && (structure == Structure::lowrank || structure == Structure::gp)) {
    throw InputError(
        "The structures 'lowrank' and 'gp' cannot add data. Fit to all of it at once.");
  }
  const c10::NoGradGuard guard;
  Laplace fresh = unfitted();
  if (earlier != nullptr) fresh.noise_ratios_ = noise_ratios_;
  fresh.choose_unset(fresh.find_curvature(data, earlier, options.progress), options);
  *this = std::move(fresh);
}

Laplace::Fit& Laplace::checked_fit() const {
  require_fitted();
  return *fit_;
}

const Fitted& Laplace::active() const {
  const Fit& fit = checked_fit();
  return noise_ratios_.defined() && fit.by_output ? *fit.by_output : fit.plain;
}

const Curvature& Laplace::conditioned() const {
  Fit& fit = checked_fit();
  const std::scoped_lock lock(fit.conditioning);
  if (!fit.conditioned) {
    active().curvature->condition(
        fit.prior(prior_precision_, at::scalar_tensor(sigma_noise_, at::kDouble), *this));
    fit.conditioned = true;
  }
  return *active().curvature;
}

void Laplace::adopt(const at::Tensor& precision, double sigma) {
  check_precision(precision);
  require_positive(sigma, "sigma_noise");
  if (fit_) check_precision_size(precision.numel(), fit_->model, options_.structure);
  prior_precision_ = precision.detach().to(at::kDouble).flatten().clone();
  sigma_noise_ = sigma;
  if (fit_) fit_->conditioned = false;
}

void Laplace::set_prior_precision(const at::Tensor& precision) {
  adopt(precision, sigma_noise_);
  precision_is_set_ = true;
}

void Laplace::set_prior_mean(const at::Tensor& mean) {
  require_finite(mean, "prior_mean");
  if (fit_) check_mean_size(mean, fit_->model);
  prior_mean_ = mean.detach().to(at::kDouble).flatten().clone();
}

void Laplace::set_sigma_noise(double sigma) {
  require_positive(sigma, "sigma_noise");
  if (sigma != 1 && task().likelihood != Likelihood::regression) {
    throw InputError("sigma_noise is for regression. Leave it at 1.");
  }
  adopt(prior_precision_, sigma);
  noise_ratios_.reset();
  noise_is_set_ = true;
}

void Laplace::set_sigma_noise(const at::Tensor& sigma) {
  const at::Tensor ratios =
      checked_noise_ratios(sigma, fitted() ? std::optional(fit_->ratios) : std::nullopt);
  set_sigma_noise(noise_level(sigma));
  noise_ratios_ = ratios;
}

at::Tensor Laplace::noise_variances() const {
  return noise_variances_of(sigma_noise_, noise_ratios_);
}

// The process observes every logit apart, so nothing that they share is left to the prior.
Link Laplace::usual_link() const {
  return precision_is_set_ || options_.structure == Structure::gp ? Link::probit
                                                                  : Link::centred_probit;
}

void Laplace::set_temperature(double temperature) {
  require_positive(temperature, "temperature");
  options_.temperature = temperature;
  if (fit_) fit_->conditioned = false;
}

Evidence Laplace::evidence(const at::Tensor& prior_precision, const at::Tensor& sigma_noise) const {
  const Fit& fit = checked_fit();
  const at::Tensor& precision = prior_precision.defined() ? prior_precision : prior_precision_;
  check_precision(precision);
  const bool regression = task().likelihood == Likelihood::regression;
  const at::Tensor sigma = sigma_noise.defined() && regression
                               ? sigma_noise
                               : at::scalar_tensor(sigma_noise_, at::kDouble);
  if (sigma.numel() != 1) throw InputError("sigma_noise must be one number.");
  require_positive(sigma.item<double>(), "sigma_noise");
  const Prior prior = fit.prior(precision, sigma, *this);
  const Fitted& fitted = active();
  const at::Tensor noise = sigma.to(prior.scale.options()).reshape({});
  at::Tensor log_likelihood = -fitted.loss / (noise.square() * options_.temperature);
  if (regression) {
    const double uneven = noise_ratios_.defined() ? noise_ratios_.log().mean().item<double>() : 0;
    const double values =
        1.0 * fitted.rows * num_outputs() / (fit.first_format ? 1 : options_.temperature);
    log_likelihood =
        log_likelihood - (noise.log() + uneven + std::log(2 * std::numbers::pi) / 2) * values;
  }
  const at::Tensor offset = fit.mean - prior_mean_.to(prior.scale.device());
  Evidence terms{log_likelihood, fitted.curvature->log_det_ratio(prior),
                 fitted.curvature->scatter(prior, offset)};
  require_finite(terms.total(), "the evidence");
  return terms;
}

GridModel Laplace::grid_model(Covariance form) const {
  const auto jacobian = [this](const Inputs& inputs, JacobianOptions options) {
    options.keep_positions = options_.structure == Structure::kron;
    return fit_->model.jacobian(inputs, options);
  };
  return {.posterior = *this,
          .linearisation = checked_fit().model,
          .rows_at_once = [this, form](const Inputs& inputs) { return rows_at_once(inputs, form); },
          .jacobian = jacobian,
          .covariance = [this](const Jacobian& rows,
                               Covariance own) { return conditioned().covariance(rows, own); },
          .prepare = [this](const Jacobian& rows) { return active().curvature->prepared(rows); },
          .takes_contrasts = options_.structure != Structure::gp};
}

Gaussian Laplace::compute_latent(const Inputs& inputs, Covariance form) const {
  const Jacobian rows =
      grid_model(form).jacobian(inputs, {.differentiable = options_.differentiable});
  return {rows.outputs, conditioned().covariance(rows, form)};
}

at::Tensor Laplace::compute_probabilities(const Inputs& inputs, Link link,
                                          const DrawOptions& draws) const {
  if (link != Link::centred_probit) return Posterior::compute_probabilities(inputs, link, draws);
  return centred_probabilities(grid_model(Covariance::diagonal), inputs);
}

std::int64_t Laplace::rows_at_once(const Inputs& inputs, Covariance form) const {
  const std::int64_t classes = std::max<std::int64_t>(1, num_outputs());
  double per_output = form == Covariance::diagonal ? 1 : 2.0 * classes;
  if (options_.structure == Structure::full) per_output += fit_->model.size();
  if (options_.structure == Structure::gp) per_output += 3.0 * num_rows() * classes;
  return fit_->model.rows_at_once(inputs, classes, classes * per_output);
}

std::int64_t Laplace::num_rows() const { return checked_fit().plain.rows; }
std::int64_t Laplace::num_outputs() const { return checked_fit().model.num_outputs(); }
std::int64_t Laplace::num_tensors() const { return std::ssize(checked_fit().model.shapes()); }

}  // namespace posterity::posthoc
