#include "posterity/posthoc/sngp.h"

#include <ATen/ops/eye.h>
#include <ATen/ops/full.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/rand.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/optimism.h"
#include "posthoc/passes.h"
#include "posthoc/residuals.h"
#include "posthoc/running.h"
#include "posthoc/shrinkage.h"
#include "posthoc/sparse/inducing.h"
#include "posthoc/targets.h"
#include "posthoc/tuned/regression.h"
#include "posthoc/tuned/spectral.h"
#include "posthoc/tuned/tuning.h"

namespace posterity::posthoc {

at::Tensor Sngp::noise_variances() const {
  require_fitted();
  return noise_variances_;
}

Sngp::Hidden Sngp::hidden(const Inputs& inputs, const Weights& weights, Mode mode) const {
  at::Tensor input;
  at::Tensor output;
  const at::Tensor outputs =
      run_tapped(network_, inputs, weights, mode, [&](const LayerCall& call) {
        if (call.weight_index != head_) return;
        input = call.input.clone();
        output = call.output.clone();
      });
  Hidden found{input_by_row(input, output, outputs), outputs};
  if (!found.values.defined()) {
    throw InputError(fmt::format(
        "SNGP replaces the layer of \"{}\", which must get one vector for each row or token. "
        "Set last_layer_name.",
        network_.parameter_names[head_]));
  }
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
  return features.mm(beta_).mul(scales_).add(bias_);
}

at::Tensor Sngp::features(const Inputs& inputs) const {
  require_fitted();
  const c10::NoGradGuard guard;
  return by_token(features_of(hidden(inputs, weights_, Mode::evaluation).values), inputs);
}

Batch Sngp::aims(const Hidden& found, const at::Tensor& targets) const {
  const Likelihood likelihood = task().likelihood;
  const auto [mask, outputs, y] = labelled(found.outputs.to(at::kDouble), targets, likelihood);
  return {masked_rows(found.values, mask), likelihood == Likelihood::regression
                                               ? y.sub(bias_).div(scales_)
                                               : outputs.sub(outputs.mean(1, true))};
}

void Sngp::choose_units(const Residuals& residuals) {
  const at::TensorOptions working = working_options(network_);
  bias_ = at::full({1}, options_.output_bias.value_or(0), working);
  scales_ = at::full({1}, 1, working);
  if (task().likelihood != Likelihood::regression || options_.noise_std) return;
  if (!options_.output_bias) bias_ = residuals.target_mean().to(working);
  const at::Tensor ratios = noise_ratios(residuals.mean_square());
  if (ratios.defined()) scales_ = ratios.to(working);
}

void Sngp::draw_features(const std::vector<Batch>& sample) {
  const c10::NoGradGuard guard;
  constexpr std::int64_t size = 32;
  std::vector<Batch> parts;
  for (const Batch& group : sample) {
    for (const Batch& part : split(group, size)) {
      parts.push_back(aims(hidden(part.inputs, weights_, Mode::evaluation), part.targets));
    }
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
  const double power = all.targets.square().mean().item<double>();
  feature_scale_ = std::sqrt(options_.amplitude.value_or(power > 0 ? power : 1) *
                             (options_.scale_features ? 2 / static_cast<double>(count) : 1));
}

// For regression this is the exact posterior given the hidden layers.
std::int64_t Sngp::regress(const Batches& data, const Unseen& unseen, const OnProgress& progress) {
  const c10::NoGradGuard guard;
  const Likelihood likelihood = task().likelihood;
  Regression sums;
  const auto add = [&](const Batch& batch) {
    const Batch aimed = aims(hidden(batch.inputs, weights_, Mode::evaluation), batch.targets);
    sums.add(features_of(aimed.inputs.x).to(at::kDouble), aimed.targets);
  };
  for_each_batch(data, add, "features", progress);
  const bool regression = likelihood == Likelihood::regression;
  at::Tensor noises =
      regression && !options_.noise_std
          ? sums.likeliest_noises()
          : sums.gram.new_full({1}, regression ? std::pow(*options_.noise_std, 2) : 1);
  // The features come from the overfit network, and fit its rows too well.
  if (unseen.optimism > 0) {
    const at::Tensor errors = unseen.residuals.mean_square().div(scales_.square());
    noises = noises.where(errors <= noises * slight_growth, errors);
  }
  noise_variances_ = noises.mul(scales_.square());
  const auto noise = noises.mean().item<double>();
  const at::Tensor root =
      cholesky(at::eye(options_.num_features, sums.gram.options()).add(sums.gram, 1 / noise),
               "the precision of the random features");
  beta_ = sums.moments.div(noise).cholesky_solve(root).to(phases_.options()).contiguous();
  roots_ = root.unsqueeze(0);
  return sums.rows;
}

void Sngp::weigh_classes(const Batches& data, const OnProgress& progress) {
  const std::int64_t count = options_.weights == SngpWeights::per_class ? beta_.size(1) : 1;
  const at::Tensor precisions =
      at::eye(options_.num_features, roots_.options()).repeat({count, 1, 1});
  const auto add = [&](const Batch& batch) {
    const c10::NoGradGuard guard;
    const at::Tensor found =
        masked_rows(features_of(hidden(batch.inputs, weights_, Mode::evaluation).values),
                    label_mask(batch.targets, task().likelihood));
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

double Sngp::loss_on(const std::vector<Batch>& sample, bool of_network) const {
  const c10::NoGradGuard guard;
  const at::Tensor log_noise = noise_variances_.log().div(2).to(phases_.options());
  double total = 0;
  double rows = 0;
  for (const Batch& batch : sample) {
    const at::Tensor outputs =
        of_network
            ? run(network_, batch.inputs)
            : outputs_of(features_of(hidden(batch.inputs, weights_, Mode::evaluation).values));
    total += batch.inputs.rows() *
             mean_nll(outputs, batch.targets, task().likelihood, log_noise).item<double>();
    rows += batch.inputs.rows();
  }
  return total / rows;
}

std::vector<double> Sngp::fit_afresh(const Batches& data, const SngpFitOptions& options) {
  const Likelihood likelihood = task().likelihood;
  network_ = snapshot(source_);
  const Weights raw = tunable_copy(network_);
  const Inputs example = first_batch(data).inputs;
  head_ = *last_layer(network_, example.slice(0, 2), options_.last_layer_name).weight_index;
  const bool by_class =
      likelihood == Likelihood::classification && options_.weights == SngpWeights::per_class;
  const double matrices = 4 + (by_class ? 3.0 * raw.parameters[head_].size(0) : 0);
  require_memory(matrices * std::pow(options_.num_features, 2) * sizeof(double),
                 raw.parameters[head_].device(), "SNGP's precision",
                 by_class ? "Share one among the classes." : "Lower n_random_features.");

  const Unset unset{.noise = !options_.noise_std, .prior = !options_.amplitude};
  const Unseen unseen = checked_as_if_unseen(network_, data, task(), unset, options_.seed);
  const Residuals& residuals = unseen.residuals;
  set_per_token(residuals.per_token());
  choose_units(residuals);

  const auto is_open = open_parameters(network_);
  std::set<std::size_t> bounded;
  std::set<std::size_t> replaced{head_};
  for (const LayerCall& call : layer_calls(network_, raw, example)) {
    const bool is_matrix = call.kind == LayerKind::dense || call.kind == LayerKind::convolution;
    if (call.weight_index == head_ && call.bias_index) replaced.insert(*call.bias_index);
    if (is_matrix && call.weight_index && call.weight_index != head_ &&
        is_open(*call.weight_index)) {
      bounded.insert(*call.weight_index);
    }
  }
  SpectralBounds bounds(raw, bounded, options_.spectral_bound);
  weights_ = bounds.exact(raw);
  draw_features(draw_rows(data, 316, options_.seed).groups);
  const auto rows = static_cast<double>(regress(data, unseen, options.progress));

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
  const at::Tensor log_noise = noise_variances_.log().div(2).to(phases_.options());
  Cycle cycle(data);
  const std::vector<Batch> sample = rows_to_check(data, options_.seed);
  const double goal =
      options.iterations ? 0 : loss_on(sample, /*of_network=*/true) + nll_tolerance(likelihood);
  const std::int64_t steps = options.iterations.value_or(1000);
  constexpr std::int64_t steps_between_checks = 25;
  std::vector<double> losses;
  for (std::int64_t step = 1; step <= steps; ++step) {
    for (const at::Tensor& leaf : body) leaf.detach().mul_(1 - options.rate * options.weight_decay);
    const Batch batch = cycle.next();
    const Weights current = bounds.estimated(raw, options_.power_iterations);
    const at::Tensor outputs =
        outputs_of(features_of(hidden(batch.inputs, current, Mode::training).values));
    const at::Tensor loss = mean_nll(outputs, batch.targets, likelihood, log_noise)
                                .add(beta_.square().sum(), 0.5 / rows);
    losses.push_back(adam.minimise(loss, options.rate));
    if (options.progress) options.progress({"training", step, steps, losses.back()});
    if (options.iterations || (step - 1) % steps_between_checks != 0) continue;
    weights_ = current;
    if (loss_on(sample, /*of_network=*/false) <= goal) break;
  }

  weights_ = bounds.exact(raw);
  if (likelihood == Likelihood::classification) {
    weigh_classes(data, options.progress);
    if (!options_.amplitude) {
      const Marginals answers = marginals_on(*this, rows_to_check(unseen.data, options_.seed));
      roots_.mul_(std::sqrt(answers.least_shrinkage(noise_variances_)));
    }
  } else if (steps > 0) {
    regress(data, unseen, options.progress);
  }
  return losses;
}

std::vector<double> Sngp::fit(const Batches& data, const SngpFitOptions& options) {
  check_iterations(options.iterations.value_or(0));
  require_positive(options.rate, "lr");
  if (options.weight_decay != 0) require_positive(options.weight_decay, "weight_decay");
  const c10::AutoGradMode gradients_on(true);
  Sngp fresh(source_, task(), options_);  // A failure leaves an earlier fit whole.
  fresh.source_ = source_;
  std::vector<double> losses = fresh.fit_afresh(data, options);
  *this = std::move(fresh);
  return losses;
}

Gaussian Sngp::compute_latent(const Inputs& inputs, Covariance form) const {
  const at::Tensor phi = features_of(hidden(inputs, weights_, Mode::evaluation).values);
  const at::Tensor mean = outputs_of(phi);
  const std::int64_t outputs = mean.size(1);
  const at::Tensor white =
      at::linalg_solve_triangular(roots_, phi.t().to(at::kDouble).unsqueeze(0), /*upper=*/false);
  if (form == Covariance::joint) {
    const at::Tensor pairs =
        white.mT().matmul(white).expand({outputs, -1, -1}).permute({1, 2, 0}).mul(scales_.square());
    return {mean, pairs.diag_embed().transpose(1, 2).flatten(2).flatten(0, 1).to(mean.options())};
  }
  const at::Tensor variances =
      white.square().sum(1).t().to(mean.options()).mul(scales_.square()).expand_as(mean);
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

}  // namespace posterity::posthoc
