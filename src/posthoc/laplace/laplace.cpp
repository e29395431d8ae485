#include "posterity/posthoc/laplace.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

const double log_two_pi = std::log(2 * std::numbers::pi);

void check(const LaplaceOptions& options) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw InputError(message);
  };
  const Structure structure = options.structure;
  const bool subnetwork = options.subset == WeightSubset::subnetwork;
  require_positive(options.temperature, "temperature");
  require_positive(options.rank, "low_rank");
  require_positive(options.mc_samples, "mc_samples");
  require(!subnetwork || structure == Structure::full || structure == Structure::diag,
          "A subnetwork needs hessian_structure='full' or 'diag'.");
  require(subnetwork == options.subnetwork_indices.defined(),
          "subset_of_weights='subnetwork' and subnetwork_indices go together.");
  require(options.subset == WeightSubset::last_layer ||
              (!options.last_layer_name && options.feature_reduction == FeatureReduction::none),
          "last_layer_name and feature_reduction are for subset_of_weights='last_layer'.");
  require(structure != Structure::gp || options.subset_rows > 0,
          "hessian_structure='gp' needs n_subset, the number of rows to keep.");
  require(structure == Structure::gp || (options.subset_rows == 0 && !options.independent_outputs),
          "n_subset and independent_outputs are for hessian_structure='gp'.");
  require(structure != Structure::gp || options.curvature == CurvatureKind::ggn,
          "hessian_structure='gp' takes only the Gauss-Newton curvature.");
  require(structure != Structure::kron || options.curvature != CurvatureKind::hessian,
          "The Hessian has no Kronecker factors. Use hessian_structure='lowrank' or 'full'.");
  require(structure == Structure::kron || !options.damping,
          "damping is for hessian_structure='kron'.");
}

void store_options(const LaplaceOptions& options, Archive& archive) {
  archive.texts.insert({{"subset_of_weights", to_word(options.subset)},
                        {"hessian_structure", to_word(options.structure)},
                        {"curvature", to_word(options.curvature)},
                        {"weight_sharing", to_word(options.weight_sharing)}});
  if (options.last_layer_name) archive.texts["last_layer_name"] = *options.last_layer_name;
  archive.set_number("temperature", options.temperature);
  archive.set_integer("damping", options.damping);
  archive.set_integer("low_rank", options.rank);
  archive.set_integer("n_subset", options.subset_rows);
  archive.set_integer("independent_outputs", options.independent_outputs);
  archive.set_integer("mc_samples", options.mc_samples);
  archive.set_integer("seed", options.seed);
  archive.set_integer("enable_backprop", options.differentiable);
}

LaplaceOptions stored_options(const Archive& archive) {
  LaplaceOptions options{.subset = archive.choice<WeightSubset>("subset_of_weights"),
                         .structure = archive.choice<Structure>("hessian_structure"),
                         .curvature = archive.choice<CurvatureKind>("curvature"),
                         .temperature = archive.number("temperature"),
                         .feature_reduction = archive.choice<FeatureReduction>("feature_reduction"),
                         .weight_sharing = archive.choice<WeightSharing>("weight_sharing"),
                         .damping = archive.integer("damping") != 0,
                         .rank = archive.integer("low_rank"),
                         .subset_rows = archive.integer("n_subset"),
                         .independent_outputs = archive.integer("independent_outputs") != 0,
                         .mc_samples = archive.integer("mc_samples"),
                         .seed = static_cast<std::uint64_t>(archive.integer("seed")),
                         .differentiable = archive.integer("enable_backprop") != 0};
  if (archive.texts.contains("last_layer_name"))
    options.last_layer_name = archive.text("last_layer_name");
  if (archive.tensors.contains("entries"))
    options.subnetwork_indices = archive.tensor("entries", {-1});
  check(options);
  return options;
}

Selection selection_for(const Network& network, const LaplaceOptions& options,
                        const Inputs& example) {
  if (options.subset == WeightSubset::all) return trainable_parameters(network);
  if (options.subset == WeightSubset::subnetwork)
    return chosen_entries(network, options.subnetwork_indices);
  Selection selection = last_layer_parameters(snapshot(network), example, options.last_layer_name);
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

at::Tensor checked_vectors(const at::Tensor& vectors, std::int64_t dimensions, std::int64_t size,
                           std::string_view what) {
  require_finite(vectors, what);
  if (vectors.dim() == dimensions && vectors.size(-1) == size) return vectors;
  throw InputError(fmt::format("Expected {} to have {} dimensions, the last of {} parameters.",
                               what, dimensions, size));
}

}  // namespace

Prior Laplace::Fit::prior(const at::Tensor& precision, const at::Tensor& sigma,
                          const LaplaceOptions& options) const {
  check_precision_size(precision.numel(), model, options.structure);
  const at::Device device = model.options().device();
  return {precision.to(device, at::kDouble).flatten(),
          (sigma.to(device, at::kDouble).reshape({}).square() * options.temperature).reciprocal(),
          model.shapes()};
}

at::Tensor Evidence::total() const { return log_likelihood - (log_det_ratio + scatter) / 2; }

Laplace::Laplace(Network network, Task task, LaplaceOptions options)
    : Posterior(std::move(task)),
      network_(std::move(network)),
      options_(std::move(options)),
      prior_precision_(at::ones({1}, at::kDouble)),
      prior_mean_(at::zeros({1}, at::kDouble)) {
  check(options_);
  if (options_.subnetwork_indices.defined()) {
    options_.subnetwork_indices = chosen_entries(network_, options_.subnetwork_indices).entries;
  }
}

Laplace::Laplace(Network network, const Archive& archive)
    : Posterior(archive, "laplace"),
      network_(std::move(network)),
      options_(stored_options(archive)) {
  Linearisation model(network_, archive);
  Fitted fitted = stored_curvature(model, options_, archive);
  fit_ = std::make_unique<Fit>(std::move(model), std::move(fitted));
  set_prior_precision(archive.tensor("prior_precision", {-1}));
  set_prior_mean(archive.tensor("prior_mean", {-1}));
  set_sigma_noise(archive.number("sigma_noise"));
}

Laplace::Laplace(Laplace&&) noexcept = default;
Laplace& Laplace::operator=(Laplace&&) noexcept = default;
Laplace::~Laplace() = default;

void Laplace::store(Archive& archive) const {
  store_options(options_, archive);
  fit_->model.store(archive);
  fit_->curvature->store(archive);
  archive.set_number("loss", fit_->loss);
  archive.set_integer("rows", fit_->rows);
  archive.set_number("sigma_noise", sigma_noise_);
  archive.tensors["prior_precision"] = prior_precision_;
  archive.tensors["prior_mean"] = prior_mean_;
}

void Laplace::fit(const Batches& data, const LaplaceFitOptions& options) {
  const Structure structure = options_.structure;
  if (options.add && fitted() && (structure == Structure::lowrank || structure == Structure::gp)) {
    throw InputError(
        "The structures 'lowrank' and 'gp' cannot add data. Fit to all of it at once.");
  }
  const c10::NoGradGuard guard;
  const Inputs example = first_batch(data).inputs;
  Linearisation model(network_, selection_for(network_, options_, example), example);
  check_precision_size(prior_precision_.numel(), model, structure);
  check_mean_size(prior_mean_, model);
  std::optional<Archive> earlier;
  if (options.add && fitted()) {
    if (model.shapes() != fit_->model.shapes()) {
      throw InputError("Data can be added only while the same weights are selected.");
    }
    earlier = archive();
  }
  Fitted fitted = fit_curvature(model, data, task().likelihood, options_,
                                earlier ? &*earlier : nullptr, options.progress);
  fit_ = std::make_unique<Fit>(std::move(model), std::move(fitted));
}

Laplace::Fit& Laplace::checked_fit() const {
  require_fitted();
  return *fit_;
}

const Laplace::Fit& Laplace::conditioned() const {
  Fit& fit = checked_fit();
  const std::scoped_lock lock(fit.conditioning);
  if (!fit.conditioned) {
    fit.curvature->condition(
        fit.prior(prior_precision_, at::scalar_tensor(sigma_noise_, at::kDouble), options_));
    fit.conditioned = true;
  }
  return fit;
}

void Laplace::set_prior_precision(const at::Tensor& precision) {
  check_precision(precision);
  if (fit_) check_precision_size(precision.numel(), fit_->model, options_.structure);
  prior_precision_ = precision.detach().to(at::kDouble).flatten().clone();
  if (fit_) fit_->conditioned = false;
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
  sigma_noise_ = sigma;
  if (fit_) fit_->conditioned = false;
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
  const Prior prior = fit.prior(precision, sigma, options_);
  at::Tensor log_likelihood = -fit.loss * prior.scale;
  if (regression) {
    const at::Tensor log_noise = -(prior.scale * options_.temperature).log();
    log_likelihood = log_likelihood - (log_noise + log_two_pi) * (0.5 * fit.rows * num_outputs());
  }
  const at::Tensor offset = fit.model.values() - prior_mean_.to(prior.scale.device());
  Evidence terms{log_likelihood, fit.curvature->log_det_ratio(prior),
                 fit.curvature->scatter(prior, offset)};
  require_finite(terms.total(), "the evidence");
  return terms;
}

Gaussian Laplace::compute_latent(const Inputs& inputs, Covariance form) const {
  const Fit& fit = conditioned();
  const Jacobian jacobian =
      fit.model.jacobian(inputs, {.keep_positions = options_.structure == Structure::kron,
                                  .differentiable = options_.differentiable});
  return {jacobian.outputs, fit.curvature->covariance(jacobian, form)};
}

std::int64_t Laplace::rows_at_once(Covariance form) const {
  const double classes = num_outputs();
  double per_output = form == Covariance::diagonal ? 1 : 2 * classes;
  if (options_.structure == Structure::full) per_output += fit_->model.size();
  if (options_.structure == Structure::gp) per_output += 3 * fit_->rows * classes;
  return fit_->model.rows_at_once(num_outputs(), classes * per_output);
}

const at::Tensor& Laplace::weight_mean() const { return checked_fit().model.values(); }
std::int64_t Laplace::num_rows() const { return checked_fit().rows; }
std::int64_t Laplace::num_outputs() const { return checked_fit().model.num_outputs(); }
std::int64_t Laplace::num_tensors() const { return std::ssize(checked_fit().model.shapes()); }
at::Tensor Laplace::weight_precision() const { return conditioned().curvature->precision_matrix(); }
at::Tensor Laplace::weight_covariance() const {
  return conditioned().curvature->covariance_matrix();
}

at::Tensor Laplace::prior_precision_by_parameter() const {
  return checked_fit().prior(prior_precision_, at::ones({}), options_).by_parameter();
}

at::Tensor Laplace::sample_weights(std::int64_t count, std::uint64_t seed) const {
  require_positive(count, "n_samples");
  const at::Tensor& mean = weight_mean();
  require_memory(4.0 * count * mean.nbytes(), mean.device(),
                 fmt::format("Drawing {} sets of weights", count), "Draw fewer at a time.");
  const at::Tensor noise =
      standard_normal({count, mean.numel()}, generator_from(seed), mean.options());
  return mean + conditioned().curvature->colour(noise);
}

at::Tensor Laplace::squared_distance(const at::Tensor& vectors) const {
  const at::Tensor& mean = weight_mean();
  const at::Tensor checked = checked_vectors(vectors, 2, mean.numel(), "the weights");
  return conditioned().curvature->squared_norm(checked.to(mean.device(), at::kDouble) - mean);
}

at::Tensor Laplace::log_density(const at::Tensor& vectors) const {
  const at::Tensor distance = squared_distance(vectors);
  const at::Tensor log_det = evidence().log_det_ratio + prior_precision_by_parameter().log().sum();
  return (log_det - distance - vectors.size(1) * log_two_pi) / 2;
}

at::Tensor Laplace::covariance_for(const at::Tensor& jacobian, Covariance form) const {
  const Fit& fit = conditioned();
  const at::Tensor dense =
      checked_vectors(jacobian, 3, fit.model.size(), "the Jacobian").to(fit.model.options());
  Jacobian split{dense.new_zeros({dense.size(0), dense.size(1)})};
  std::int64_t offset = 0;
  for (const BlockShape& shape : fit.model.shapes()) {
    split.blocks.push_back({dense.narrow(2, offset, shape.size()).contiguous()});
    offset += shape.size();
  }
  return fit.curvature->covariance(split, form);
}

at::Tensor Laplace::sample_network(const Inputs& inputs, const DrawOptions& options) const {
  const Linearisation& model = checked_fit().model;
  check_inputs(inputs);
  require_positive(options.count, "n_samples");
  require_memory(2.0 * options.count * inputs.rows() * num_outputs() * model.values().itemsize(),
                 model.options().device(), "Drawing", "Take fewer draws or fewer rows.");
  const c10::AutoGradMode mode(options_.differentiable);
  const std::int64_t group = std::max<std::int64_t>(1, (std::int64_t{1} << 25) / model.size());
  const std::int64_t step = model.rows_at_once(1, std::min(group, options.count) * num_outputs());
  // A network is linear in the layer that gives its outputs, so one pass serves all draws.
  const bool linear = options_.subset == WeightSubset::last_layer &&
                      !model.jacobian(inputs.slice(0, 1)).blocks[0].slopes.defined();
  const auto outputs_under = [&](const at::Tensor& draws, const Inputs& part) {
    if (linear) {
      const Jacobian jacobian = model.jacobian(part, {.differentiable = options_.differentiable});
      return jacobian.outputs + times(jacobian, draws - model.values()).permute({2, 0, 1});
    }
    std::vector<at::Tensor> outputs;
    for (const at::Tensor& draw : draws.unbind()) {
      outputs.push_back(run(model.network(), part, model.weights_with(draw)));
    }
    return at::stack(outputs);
  };
  Random seeds(options.seed);
  std::vector<at::Tensor> groups;
  for (std::int64_t done = 0; done < options.count; done += group) {
    const at::Tensor draws = sample_weights(std::min(group, options.count - done), seeds.bits());
    std::vector<at::Tensor> parts;
    for (std::int64_t begin = 0; begin < inputs.rows(); begin += step) {
      parts.push_back(outputs_under(draws, inputs.slice(begin, begin + step)));
    }
    groups.push_back(at::cat(parts, 1));
  }
  return at::cat(groups);
}

}  // namespace posterity::posthoc
