#include "posterity/posthoc/sngp.h"

#include <ATen/ops/eye.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/rand.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/sparse/inducing.h"
#include "posthoc/tuned/spectral.h"
#include "posthoc/tuned/tuning.h"

namespace posterity::posthoc {
namespace {

/// What the process should give: the targets, or the network's logits about their mean.
at::Tensor aims(const at::Tensor& outputs, const at::Tensor& targets, Likelihood likelihood) {
  const at::Tensor checked = checked_targets(targets, outputs, likelihood);
  return likelihood == Likelihood::regression ? checked : outputs.sub(outputs.mean(1, true));
}

/// Linear regression of Y on Phi with the prior N(0, I), from its sums.
struct Regression {
  at::Tensor gram, moments;  ///< Phi' Phi and Phi' Y.
  double squares = 0;
  std::int64_t rows = 0;

  void add(const at::Tensor& features, const at::Tensor& targets) {
    if (rows == 0) {
      gram = features.new_zeros({features.size(1), features.size(1)});
      moments = features.new_zeros({features.size(1), targets.size(1)});
    }
    gram.addmm_(features.t(), features);
    moments.addmm_(features.t(), targets);
    squares += targets.square().sum().item<double>();
    rows += features.size(0);
  }

  /// The noise variance of greatest evidence, by MacKay's fixed point: the squared residuals over
  /// the number of rows that the weights have not used up.
  [[nodiscard]] double likeliest_noise() const {
    const auto [found, vectors] = at::linalg_eigh(gram);
    const at::Tensor values = found.clamp_min(0);
    const at::Tensor power = vectors.t().mm(moments).square().sum(1);
    const auto outputs = static_cast<double>(moments.size(1));
    const double start = squares > 0 ? squares / outputs / static_cast<double>(rows) : 1;
    double noise = start;
    for (int i = 0; i < 100; ++i) {
      const at::Tensor total = values.add(noise);
      const double explained = power.mul(total.add(noise)).div(total.square()).sum().item<double>();
      const double free = static_cast<double>(rows) - values.div(total).sum().item<double>();
      noise = std::max((squares - explained) / (outputs * free), 1e-8 * start);
    }
    return noise;
  }
};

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
  if (!std::isfinite(options.output_bias)) throw InputError("gp_output_bias must be finite.");
}

void store_options(Archive& archive, const SngpOptions& options) {
  const auto set_if_given = [&](const char* name, std::optional<double> value) {
    if (value) archive.set_number(name, *value);
  };
  archive.set_integer("num_features", options.num_features);
  set_if_given("length_scale", options.length_scale);
  archive.set_number("kernel_scale", options.kernel_scale);
  set_if_given("amplitude", options.amplitude);
  archive.set_integer("scale_features", options.scale_features ? 1 : 0);
  archive.set_number("output_bias", options.output_bias);
  archive.set_integer("normalise_input", options.normalise_input ? 1 : 0);
  archive.set_number("layer_norm_epsilon", options.layer_norm_epsilon);
  set_if_given("spectral_bound", options.spectral_bound);
  archive.set_integer("power_iterations", options.power_iterations);
  archive.texts["row_weights"] = to_word(options.weights);
  archive.set_number("ridge_penalty", options.ridge_penalty);
  set_if_given("noise_std", options.noise_std);
  if (options.last_layer_name) archive.texts["last_layer_name"] = *options.last_layer_name;
  archive.set_integer("seed", static_cast<std::int64_t>(options.seed));
}

SngpOptions stored_options(const Archive& archive) {
  const auto if_given = [&](const char* name) {
    return archive.texts.contains(name) ? std::optional(archive.number(name)) : std::nullopt;
  };
  SngpOptions options{.num_features = archive.integer("num_features"),
                      .length_scale = if_given("length_scale"),
                      .kernel_scale = archive.number("kernel_scale"),
                      .amplitude = if_given("amplitude"),
                      .scale_features = archive.integer("scale_features") != 0,
                      .output_bias = archive.number("output_bias"),
                      .normalise_input = archive.integer("normalise_input") != 0,
                      .layer_norm_epsilon = archive.number("layer_norm_epsilon"),
                      .spectral_bound = if_given("spectral_bound"),
                      .power_iterations = archive.integer("power_iterations"),
                      .weights = archive.choice<SngpWeights>("row_weights"),
                      .ridge_penalty = archive.number("ridge_penalty"),
                      .noise_std = if_given("noise_std"),
                      .seed = static_cast<std::uint64_t>(archive.integer("seed"))};
  if (archive.texts.contains("last_layer_name")) {
    options.last_layer_name = archive.text("last_layer_name");
  }
  check(options);
  return options;
}

}  // namespace

Sngp::Sngp(Network network, Task task, SngpOptions options)
    : Posterior(std::move(task)), source_(std::move(network)), options_(std::move(options)) {
  check(options_);
}

double Sngp::noise_variance() const {
  require_fitted();
  return noise_variance_;
}

Sngp::Hidden Sngp::hidden(const Inputs& inputs, const Weights& weights, Mode mode) const {
  Hidden found;
  found.outputs = run_tapped(network_, inputs, weights, mode, [&](const LayerCall& call) {
    if (call.weight_index == head_) found.values = call.input.clone();
  });
  const std::int64_t width = weights.parameters[head_].size(1);
  if (!found.values.defined() || found.values.numel() != inputs.rows() * width) {
    throw InputError(
        fmt::format("SNGP replaces the layer of \"{}\", which must get one vector for each row. "
                    "Set last_layer_name.",
                    network_.parameter_names[head_]));
  }
  found.values = found.values.reshape({inputs.rows(), width});
  return found;
}

at::Tensor Sngp::normalised(const at::Tensor& hidden) const {
  if (!options_.normalise_input) return hidden;
  return at::layer_norm(hidden, gain_.sizes(), gain_, shift_, options_.layer_norm_epsilon);
}

at::Tensor Sngp::features_of(const at::Tensor& hidden) const {
  return phases_.addmm(normalised(hidden), frequencies_).cos().mul(feature_scale_);
}

at::Tensor Sngp::outputs_of(const at::Tensor& features) const {
  return features.mm(beta_).add(options_.output_bias);
}

at::Tensor Sngp::features(const Inputs& inputs) const {
  require_fitted();
  const c10::NoGradGuard guard;
  return features_of(hidden(inputs, weights_, Mode::evaluation).values);
}

void Sngp::draw_features(const Batch& sample) {
  const c10::NoGradGuard guard;
  constexpr std::int64_t size = 32;
  std::vector<Batch> parts;
  for (std::int64_t begin = 0; begin < sample.inputs.rows(); begin += size) {
    const Batch part = slice(sample, begin, begin + size);
    const Hidden found = hidden(part.inputs, weights_, Mode::evaluation);
    parts.push_back({found.values, aims(found.outputs, part.targets, task().likelihood)});
  }
  const Batch all = join(parts);
  const at::Tensor& values = all.inputs.x;
  const std::int64_t count = options_.num_features;
  gain_ = values.new_ones({values.size(1)});
  shift_ = values.new_zeros({values.size(1)});
  const double length = std::sqrt(options_.kernel_scale) *
                        options_.length_scale.value_or(median_distance(normalised(values)));
  const at::Generator generator = generator_from(options_.seed);
  frequencies_ = standard_normal({values.size(1), count}, generator, values.options()).div(length);
  phases_ =
      at::rand({count}, generator, at::kDouble).mul(2 * std::numbers::pi).to(values.options());
  const double power = all.targets.sub(options_.output_bias).square().mean().item<double>();
  feature_scale_ = std::sqrt(options_.amplitude.value_or(power > 0 ? power : 1) *
                             (options_.scale_features ? 2 / static_cast<double>(count) : 1));
}

// For regression this is the exact posterior given the hidden layers.
std::int64_t Sngp::regress(const Batches& data, const OnProgress& progress) {
  const c10::NoGradGuard guard;
  const Likelihood likelihood = task().likelihood;
  Regression sums;
  const auto add = [&](const Batch& batch) {
    const Hidden found = hidden(batch.inputs, weights_, Mode::evaluation);
    const at::Tensor targets = aims(found.outputs, batch.targets, likelihood).to(at::kDouble);
    sums.add(features_of(found.values).to(at::kDouble),
             likelihood == Likelihood::regression ? targets.sub(options_.output_bias) : targets);
  };
  for_each_batch(data, add, "features", progress);
  noise_variance_ = likelihood == Likelihood::classification ? 1
                    : options_.noise_std                     ? std::pow(*options_.noise_std, 2)
                                                             : sums.likeliest_noise();
  const at::Tensor root = cholesky(
      at::eye(options_.num_features, sums.gram.options()).add(sums.gram, 1 / noise_variance_),
      "the precision of the random features");
  beta_ = sums.moments.div(noise_variance_).cholesky_solve(root).to(phases_.options()).contiguous();
  roots_ = root.unsqueeze(0);
  return sums.rows;
}

void Sngp::weigh_classes(const Batches& data, const OnProgress& progress) {
  const std::int64_t count = options_.weights == SngpWeights::per_class ? beta_.size(1) : 1;
  const at::Tensor precisions =
      at::eye(options_.num_features, roots_.options()).repeat({count, 1, 1});
  const auto add = [&](const Batch& batch) {
    const c10::NoGradGuard guard;
    const at::Tensor found = features(batch.inputs);
    at::Tensor p = outputs_of(found).to(at::kDouble).softmax(1);
    if (count == 1) p = p.amax(1, /*keepdim=*/true);
    const at::Tensor weights = p.sub(p.square());
    if (options_.weights == SngpWeights::ridge) weights.fill_(1 / options_.ridge_penalty);
    const at::Tensor phi = found.to(at::kDouble);
    for (std::int64_t c = 0; c < count; ++c)
      precisions[c].addmm_(phi.t().mul(weights.select(1, c)), phi);
  };
  for_each_batch(data, add, "precision", progress);
  roots_ = cholesky(precisions, "the precision of the random features");
}

std::vector<double> Sngp::fit_afresh(const Batches& data, const SngpFitOptions& options) {
  const Likelihood likelihood = task().likelihood;
  network_ = snapshot(source_);
  const Weights raw = tunable_copy(network_);
  const Inputs example = first_batch(data).inputs;
  head_ = *last_layer(network_, example, options_.last_layer_name).weight_index;
  const bool by_class =
      likelihood == Likelihood::classification && options_.weights == SngpWeights::per_class;
  const double matrices = 4 + (by_class ? 3.0 * raw.parameters[head_].size(0) : 0);
  require_memory(matrices * std::pow(options_.num_features, 2) * sizeof(double),
                 raw.parameters[head_].device(), "SNGP's precision",
                 by_class ? "Share one among the classes." : "Lower n_random_features.");

  std::set<std::size_t> bounded;
  std::set<std::size_t> replaced{head_};
  for (const LayerCall& call : layer_calls(network_, raw, example)) {
    const bool is_matrix = call.kind == LayerKind::dense || call.kind == LayerKind::convolution;
    if (call.weight_index == head_ && call.bias_index) replaced.insert(*call.bias_index);
    if (is_matrix && call.weight_index && call.weight_index != head_)
      bounded.insert(*call.weight_index);
  }
  SpectralBounds bounds(raw, bounded, options_.spectral_bound);
  weights_ = bounds.exact(raw);
  draw_features(draw_rows(data, 316, options_.seed).chosen);
  const auto rows = static_cast<double>(regress(data, options.progress));

  std::vector<at::Tensor> body;
  for (std::size_t i = 0; i < raw.parameters.size(); ++i) {
    if (network_.weights.parameters[i].requires_grad() && !replaced.contains(i)) {
      body.push_back(raw.parameters[i]);
    }
  }
  const std::vector<at::Tensor> head{beta_.requires_grad_(true), gain_.requires_grad_(true),
                                     shift_.requires_grad_(true)};
  std::vector<at::Tensor> leaves = body;
  leaves.insert(leaves.end(), head.begin(), head.end());
  Adam adam(leaves);
  const at::Tensor log_noise = phases_.new_full({}, std::log(noise_variance_) / 2);
  Cycle cycle(data);
  std::vector<double> losses;
  for (std::int64_t step = 1; step <= options.iterations; ++step) {
    for (const at::Tensor& leaf : body) leaf.detach().mul_(1 - options.rate * options.weight_decay);
    const Batch batch = cycle.next();
    const Weights current = bounds.estimated(raw, options_.power_iterations);
    const at::Tensor outputs =
        outputs_of(features_of(hidden(batch.inputs, current, Mode::training).values));
    const at::Tensor loss = mean_nll(outputs, batch.targets, likelihood, log_noise)
                                .add(beta_.square().sum(), 0.5 / rows);
    losses.push_back(adam.minimise(loss, options.rate));
    if (options.progress) options.progress({"training", step, options.iterations, losses.back()});
  }

  weights_ = bounds.exact(raw);
  if (likelihood == Likelihood::classification) {
    weigh_classes(data, options.progress);
  } else if (options.iterations > 0) {
    regress(data, options.progress);
  }
  return losses;
}

std::vector<double> Sngp::fit(const Batches& data, const SngpFitOptions& options) {
  check_iterations(options.iterations);
  require_positive(options.rate, "lr");
  if (options.weight_decay != 0) require_positive(options.weight_decay, "weight_decay");
  const c10::AutoGradMode gradients_on(true);
  Sngp fresh(source_, task(), options_);  // A failure leaves an earlier fit whole.
  std::vector<double> losses = fresh.fit_afresh(data, options);
  *this = std::move(fresh);
  return losses;
}

Gaussian Sngp::compute_latent(const Inputs& inputs, Covariance form) const {
  const at::Tensor phi = features(inputs);
  const at::Tensor mean = outputs_of(phi);
  const std::int64_t outputs = mean.size(1);
  const at::Tensor white =
      at::linalg_solve_triangular(roots_, phi.t().to(at::kDouble).unsqueeze(0), /*upper=*/false);
  if (form == Covariance::joint) {
    const at::Tensor pairs = white.mT().matmul(white).expand({outputs, -1, -1}).permute({1, 2, 0});
    return {mean, pairs.diag_embed().transpose(1, 2).flatten(2).flatten(0, 1).to(mean.options())};
  }
  const at::Tensor variances = white.square().sum(1).t().to(mean.options()).expand_as(mean);
  return {mean, form == Covariance::full ? variances.diag_embed() : variances.contiguous()};
}

std::map<std::string, at::Tensor> Sngp::parameters() const {
  require_fitted();
  std::map<std::string, at::Tensor> found;
  for (std::size_t i = 0; i < weights_.parameters.size(); ++i) {
    found[network_.parameter_names[i]] = weights_.parameters[i].detach().clone();
  }
  return found;
}

void Sngp::store(Archive& archive) const {
  store_tuned(archive, network_, weights_);
  archive.texts["head"] = network_.parameter_names[head_];
  archive.tensors.insert({{"gain", gain_},
                          {"shift", shift_},
                          {"frequencies", frequencies_},
                          {"phases", phases_},
                          {"beta", beta_},
                          {"roots", roots_}});
  archive.set_number("feature_scale", feature_scale_);
  archive.set_number("noise_variance", noise_variance_);
  store_options(archive, options_);
}

Sngp::Sngp(const Network& network, const Archive& archive)
    : Posterior(archive, "sngp"),
      source_(network),
      network_(matching_snapshot(archive, network)),
      options_(stored_options(archive)),
      weights_(stored_tuned(archive, network_)),
      feature_scale_(archive.number("feature_scale")),
      noise_variance_(archive.number("noise_variance")) {
  const std::vector<std::string>& names = network_.parameter_names;
  head_ = std::ranges::find(names, archive.text("head")) - names.begin();
  if (head_ == names.size() || weights_.parameters[head_].dim() != 2) {
    throw InputError("The saved fit replaces a layer that this network does not have.");
  }
  const at::TensorOptions working = working_options(network);
  const std::int64_t width = weights_.parameters[head_].size(1);
  gain_ = archive.tensor("gain", {width}).to(working);
  shift_ = archive.tensor("shift", {width}).to(working);
  const std::int64_t count = options_.num_features;
  frequencies_ = archive.tensor("frequencies", {width, count}).to(working);
  phases_ = archive.tensor("phases", {count}).to(working);
  beta_ = archive.tensor("beta", {count, -1}).to(working);
  roots_ = archive.tensor("roots", {-1, count, count}).to(working.dtype(at::kDouble));
  if (roots_.size(0) != 1 && roots_.size(0) != beta_.size(1)) {
    throw InputError("The saved fit needs one covariance, or one for each output.");
  }
}

}  // namespace posterity::posthoc
