// Laplace's options and its saved state.
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include "posthoc/checks.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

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

constexpr std::string_view by_output_prefix = "by_output.";

/// The entries of the second curvature, under the names of the first.
Archive by_output_part(const Archive& archive) {
  Archive part{.texts = archive.texts};
  const auto take = [](const auto& from, auto& to) {
    for (const auto& [name, value] : from) {
      if (name.starts_with(by_output_prefix)) to[name.substr(by_output_prefix.size())] = value;
    }
  };
  take(archive.texts, part.texts);
  take(archive.tensors, part.tensors);
  return part;
}

}  // namespace

Laplace::Laplace(Network network, Task task, LaplaceOptions options)
    : Posterior(std::move(task)),
      network_(with_two_logits(std::move(network), this->task())),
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
      network_(with_two_logits(std::move(network), task())),
      options_(stored_options(archive)) {
  Linearisation model(network_, archive);
  Fitted fitted = stored_curvature(model, options_, archive);
  fit_ = std::make_unique<Fit>(std::move(model), std::move(fitted));
  fit_->first_format = archive.integer("version") == 1 || archive.flag("first_format");
  if (archive.tensors.contains("noise_ratios")) {
    fit_->ratios = archive.tensor("noise_ratios", {num_outputs()}).to(at::kCPU, at::kDouble);
    require_positive(fit_->ratios.min().item<double>(), "The saved fit's noise");
    fit_->by_output =
        stored_curvature(fit_->model, options_, by_output_part(archive), fit_->ratios);
  }
  set_prior_precision(archive.tensor("prior_precision", {-1}));
  set_prior_mean(archive.tensor("prior_mean", {-1}));
  set_sigma_noise(archive.number("sigma_noise"));
  if (archive.flag("noise_by_output")) noise_ratios_ = fit_->ratios;
  precision_is_set_ = !archive.flag("chose_precision");
  noise_is_set_ = !archive.flag("chose_noise");
}

Laplace::Laplace(Laplace&&) noexcept = default;
Laplace& Laplace::operator=(Laplace&&) noexcept = default;
Laplace::~Laplace() = default;

void Laplace::store(Archive& archive) const {
  store_options(options_, archive);
  fit_->model.store(archive);
  fit_->plain.store(archive);
  if (fit_->by_output) {
    const auto [texts, tensors] = fit_->by_output->archive();
    for (const auto& [name, text] : texts)
      archive.texts[std::string(by_output_prefix) + name] = text;
    for (const auto& [name, tensor] : tensors)
      archive.tensors[std::string(by_output_prefix) + name] = tensor;
    archive.tensors["noise_ratios"] = fit_->ratios;
  }
  archive.set_integer("first_format", fit_->first_format);
  archive.set_integer("noise_by_output", noise_ratios_.defined());
  archive.set_integer("chose_precision", !precision_is_set_);
  archive.set_integer("chose_noise", !noise_is_set_);
  archive.set_number("sigma_noise", sigma_noise_);
  archive.tensors["prior_precision"] = prior_precision_;
  archive.tensors["prior_mean"] = prior_mean_;
}

}  // namespace posterity::posthoc
