// SNGP's options and its saved state.
#include <ATen/ops/full.h>

#include <algorithm>
#include <cmath>

#include "posterity/posthoc/sngp.h"
#include "posthoc/checks.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"
#include "posthoc/tuned/tuning.h"

namespace posterity::posthoc {
namespace {

void check(const SngpOptions& options) {
  require_positive(options.num_features, "n_random_features");
  require_positive(options.length_scale.value_or(1), "length_scale");
  require_positive(options.kernel_scale, "gp_kernel_scale");
  require_positive(options.amplitude.value_or(1), "amplitude");
  require_positive(options.layer_norm_epsilon, "layer_norm_eps");
  require_positive(options.spectral_bound.value_or(1), "spectral_bound");
  require_positive(options.power_iterations, "n_power_iterations");
  require_positive(options.ridge_penalty, "gp_cov_ridge_penalty");
  require_positive(options.noise_std.value_or(1), "noise_std");
  if (!std::isfinite(options.output_bias.value_or(0)))
    throw InputError("gp_output_bias must be finite.");
}

void store_options(Archive& archive, const SngpOptions& options) {
  archive.set_integer("num_features", options.num_features);
  archive.set_number("length_scale", options.length_scale);
  archive.set_number("kernel_scale", options.kernel_scale);
  archive.set_number("amplitude", options.amplitude);
  archive.set_integer("scale_features", options.scale_features ? 1 : 0);
  archive.set_number("output_bias", options.output_bias);
  archive.set_integer("normalise_input", options.normalise_input ? 1 : 0);
  archive.set_number("layer_norm_epsilon", options.layer_norm_epsilon);
  archive.set_number("spectral_bound", options.spectral_bound);
  archive.set_integer("power_iterations", options.power_iterations);
  archive.texts["row_weights"] = to_word(options.weights);
  archive.set_number("ridge_penalty", options.ridge_penalty);
  archive.set_number("noise_std", options.noise_std);
  if (options.last_layer_name) archive.texts["last_layer_name"] = *options.last_layer_name;
  archive.set_integer("seed", static_cast<std::int64_t>(options.seed));
}

SngpOptions stored_options(const Archive& archive) {
  SngpOptions options{.num_features = archive.integer("num_features"),
                      .length_scale = archive.number_if_any("length_scale"),
                      .kernel_scale = archive.number("kernel_scale"),
                      .amplitude = archive.number_if_any("amplitude"),
                      .scale_features = archive.integer("scale_features") != 0,
                      .output_bias = archive.number_if_any("output_bias"),
                      .normalise_input = archive.integer("normalise_input") != 0,
                      .layer_norm_epsilon = archive.number("layer_norm_epsilon"),
                      .spectral_bound = archive.number_if_any("spectral_bound"),
                      .power_iterations = archive.integer("power_iterations"),
                      .weights = archive.choice<SngpWeights>("row_weights"),
                      .ridge_penalty = archive.number("ridge_penalty"),
                      .noise_std = archive.number_if_any("noise_std"),
                      .seed = static_cast<std::uint64_t>(archive.integer("seed"))};
  if (archive.texts.contains("last_layer_name")) {
    options.last_layer_name = archive.text("last_layer_name");
  }
  check(options);
  return options;
}

}  // namespace

Sngp::Sngp(Network network, Task task, SngpOptions options)
    : Posterior(std::move(task)),
      source_(with_two_logits(std::move(network), this->task())),
      options_(std::move(options)) {
  check(options_);
}

void Sngp::store(Archive& archive) const {
  store_tuned(archive, network_, weights_);
  archive.texts["head"] = network_.parameter_names[head_];
  archive.tensors.insert({{"gain", gain_},
                          {"shift", shift_},
                          {"frequencies", frequencies_},
                          {"phases", phases_},
                          {"beta", beta_},
                          {"roots", roots_},
                          {"bias", bias_},
                          {"scales", scales_},
                          {"noise_variances", noise_variances_}});
  archive.set_number("feature_scale", feature_scale_);
  store_options(archive, options_);
}

Sngp::Sngp(const Network& network, const Archive& archive)
    : Posterior(archive, "sngp"),
      source_(with_two_logits(network, task())),
      network_(matching_snapshot(archive, source_)),
      options_(stored_options(archive)),
      weights_(stored_tuned(archive, network_)),
      feature_scale_(archive.number("feature_scale")) {
  const std::vector<std::string>& names = network_.parameter_names;
  head_ = std::ranges::find(names, archive.text("head")) - names.begin();
  if (head_ == names.size() || weights_.parameters[head_].dim() != 2) {
    throw InputError("The saved fit replaces a layer that this network does not have.");
  }
  const at::TensorOptions working = working_options(network);
  gain_ = archive.tensor("gain", {-1}).to(working);
  const std::int64_t width = gain_.numel();
  if (std::ranges::count(weights_.parameters[head_].sizes(), width) == 0) {
    throw InputError("The saved fit's last layer has another width than this network's.");
  }
  shift_ = archive.tensor("shift", {width}).to(working);
  const std::int64_t count = options_.num_features;
  frequencies_ = archive.tensor("frequencies", {width, count}).to(working);
  phases_ = archive.tensor("phases", {count}).to(working);
  beta_ = archive.tensor("beta", {count, -1}).to(working);
  roots_ = archive.tensor("roots", {-1, count, count}).to(working.dtype(at::kDouble));
  if (roots_.size(0) != 1 && roots_.size(0) != beta_.size(1)) {
    throw InputError("The saved fit needs one covariance, or one for each output.");
  }
  // Format 1 has one noise and one bias, among its texts.
  const bool first = archive.integer("version") == 1;
  const auto for_outputs = [&](const char* name, double shared) {
    const at::Tensor values = first ? at::full({1}, shared, at::kDouble) : archive.values(name);
    std::ignore = per_output(values, beta_, name);
    return values.to(working.dtype(at::kDouble));
  };
  bias_ = for_outputs("bias", options_.output_bias.value_or(0)).to(working);
  scales_ = for_outputs("scales", 1).to(working);
  noise_variances_ = for_outputs("noise_variances", first ? archive.number("noise_variance") : 1);
}

}  // namespace posterity::posthoc
