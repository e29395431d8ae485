#include "posterity/posthoc/mfvi.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>

#include "posterity/random.h"
#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/optimism.h"
#include "posthoc/passes.h"
#include "posthoc/residuals.h"
#include "posthoc/running.h"
#include "posthoc/shrinkage.h"
#include "posthoc/targets.h"
#include "posthoc/tuned/flipout.h"
#include "posthoc/tuned/tuning.h"

namespace posterity::posthoc {
namespace {

enum Stream : std::uint64_t { starting, training, predicting };

/// Leaves that move at one rate, each in its unit if it has one.
class Group {
 public:
  Group(std::vector<at::Tensor> leaves, MfviOptimiser optimiser, double rate,
        std::vector<at::Tensor> units = {})
      : leaves_(std::move(leaves)), units_(std::move(units)), rate_(rate) {
    if (optimiser == MfviOptimiser::adam) {
      adam_.emplace(leaves_, units_);
      return;
    }
    for (const at::Tensor& leaf : leaves_) velocities_.push_back(at::zeros_like(leaf));
  }

  [[nodiscard]] const std::vector<at::Tensor>& leaves() const { return leaves_; }

  void step(const std::vector<at::Tensor>& slopes) {
    constexpr double momentum = 0.9;
    if (adam_) return adam_->step(slopes, rate_);
    for (std::size_t i = 0; i < leaves_.size(); ++i) {
      velocities_[i].mul_(momentum).add_(slopes[i]);
      const at::Tensor move = slopes[i].add(velocities_[i], momentum);
      leaves_[i].detach().sub_(units_.empty() ? move : move.mul(units_[i].square()), rate_);
    }
  }

 private:
  std::vector<at::Tensor> leaves_, units_, velocities_;
  std::optional<Adam> adam_;
  double rate_;
};

double minimise(const at::Tensor& loss, std::vector<Group>& groups) {
  require_finite(loss, "the loss, so the fit diverged. Try lower learning rates");
  std::vector<at::Tensor> leaves;
  for (const Group& group : groups) {
    leaves.insert(leaves.end(), group.leaves().begin(), group.leaves().end());
  }
  const std::vector<at::Tensor> slopes = gradients(loss, leaves);
  for (const at::Tensor& slope : slopes) require_finite(slope, "the gradient of the loss");
  auto next = slopes.begin();
  for (Group& group : groups) {
    const auto first = std::exchange(next, next + std::ssize(group.leaves()));
    group.step({first, next});
  }
  return loss.item<double>();
}

/// KL(N(offset, exp(2 log_scale)) || N(0, deviation^2)), summed.
at::Tensor divergence(const at::Tensor& offset, const at::Tensor& log_scale,
                      const at::Tensor& deviation) {
  const at::Tensor log_ratio = log_scale.sub(deviation.log());
  return offset.div(deviation)
      .square()
      .add(log_ratio.mul(2).exp())
      .sub(1)
      .div(2)
      .sub(log_ratio)
      .sum();
}

/// The typical size of each entry of a weight, and for each of its outputs. Inputs and outputs may
/// each have units of their own, so an entry's is the product of its row's and its column's.
std::pair<at::Tensor, at::Tensor> typical_sizes(const at::Tensor& weight, bool outputs_first) {
  constexpr double untrained = 1e-4;  // The mean square that stands in for a layer of zeros.
  const at::Tensor squares = weight.detach().square();
  const at::Tensor all = squares.mean().where(squares.mean().gt(0), untrained);
  const auto along = [&](std::int64_t dimension) {
    if (weight.dim() < 2) return squares.where(squares.gt(0), all);
    std::vector<std::int64_t> shape(weight.dim(), 1);
    shape[dimension] = -1;
    const at::Tensor means = squares.movedim(dimension, 0).flatten(1).mean(1).view(shape);
    return means.where(means.gt(0), all);
  };
  const at::Tensor sizes =
      weight.dim() < 2 ? along(0).sqrt() : along(0).sqrt().mul(along(1).div(all).sqrt());
  return {sizes, along(outputs_first ? 0 : 1).sqrt().flatten()};
}

std::string scale_entry(const Network& network, std::size_t index) {
  return "log_scale." + network.parameter_names.at(index);
}

}  // namespace

Mfvi::Mfvi(Network network, Task task, const MfviOptions& options)
    : Posterior(std::move(task)),
      source_(with_two_logits(std::move(network), this->task())),
      options_(options) {
  require_positive(options.prior_precision.value_or(1), "prior_precision");
  require_positive(options.num_samples, "n_samples");
  require_positive(options.noise_std.value_or(1), "noise_std");
}

at::Tensor Mfvi::noise_variances() const {
  if (!fitted() && options_.noise_std)
    return at::full({1}, std::pow(*options_.noise_std, 2), at::kDouble);
  require_fitted();
  return log_noise_.detach().to(at::kDouble).mul(2).exp();
}

Mfvi::Deviations Mfvi::initialise(const Inputs& example, const Residuals& residuals) {
  const at::TensorOptions working = working_options(network_);
  const auto is_open = open_parameters(network_);
  double bytes = 0;
  for (std::size_t i = 0; i < network_.weights.parameters.size(); ++i) {
    bytes += (is_open(i) ? 14.0 : 1.0) * network_.weights.parameters[i].nbytes();
  }
  require_memory(bytes, working.device(), "MFVI", "FMGP and last-layer Laplace need less.");
  means_ = tunable_copy(network_);
  Deviations prior;
  const at::Generator generator = generator_from(Random(options_.seed).split(starting).bits());
  for (const LayerCall& call : layer_calls(network_, means_, example)) {
    if (!takes_flipout(call)) continue;
    for (const std::optional<std::size_t> index : {call.weight_index, call.bias_index}) {
      if (!index || !is_open(*index) || log_scales_.contains(*index)) continue;
      const at::Tensor& mean = means_.parameters[*index];
      log_scales_[*index] = at::rand(mean.sizes(), generator).sub(6).to(mean.options());
      if (options_.prior_precision) {
        prior[*index] = mean.new_full({}, 1 / std::sqrt(*options_.prior_precision));
        continue;
      }
      const auto [of_weight, of_outputs] =
          typical_sizes(call.weight.defined() ? call.weight : mean,
                        !call.transposed && !call.convolution.transposed);
      prior[*index] = index == call.weight_index           ? of_weight
                      : of_outputs.sizes() == mean.sizes() ? of_outputs
                                                           : of_outputs.mean();
      log_scales_[*index].add_(prior[*index].log().add(1));
    }
  }
  if (log_scales_.empty()) {
    throw InputError(
        "MFVI needs a network with a dense, convolution or batch-norm layer that is not frozen.");
  }
  const bool measures = task().likelihood == Likelihood::regression && !options_.noise_std;
  log_noise_ = measures ? residuals.mean_square().log().div(2).to(working)
                        : at::full({1}, std::log(options_.noise_std.value_or(1)), working);
  set_per_token(residuals.per_token());
  return prior;
}

std::vector<double> Mfvi::train(const Batches& data, std::int64_t rows, const Deviations& prior,
                                const MfviFitOptions& options) {
  const bool relative = !options_.prior_precision && !options.mean_rate;
  std::vector<at::Tensor> tuned;
  std::vector<at::Tensor> units;
  std::vector<at::Tensor> scales;
  for (const auto& [index, log_scale] : log_scales_) {
    scales.push_back(log_scale.requires_grad_(true));
    if (options_.fixed_means || !means_.parameters[index].requires_grad()) continue;
    tuned.push_back(means_.parameters[index]);
    if (relative) units.push_back(prior.at(index));
  }
  std::vector<Group> groups{
      {tuned, options.optimiser, options.mean_rate.value_or(1e-4), units},
      {scales, options.optimiser, options.scale_rate},
      {{log_noise_.requires_grad_(true)}, MfviOptimiser::adam, options.noise_rate}};
  const Mode mode = tuned.empty() ? Mode::evaluation : Mode::training;
  const at::Generator generator = generator_from(Random(options_.seed).split(training).bits());
  Cycle cycle(data);
  std::vector<double> losses;
  for (std::int64_t step = 1; step <= options.iterations; ++step) {
    const Batch batch = cycle.next();
    at::Tensor loss =
        mean_nll(run_flipout(network_, batch.inputs, means_, log_scales_, mode, generator),
                 batch.targets, task().likelihood, log_noise_);
    for (const auto& [index, log_scale] : log_scales_) {
      const at::Tensor& mean = means_.parameters[index];
      const at::Tensor offset =
          options_.prior_precision ? mean : mean.sub(network_.weights.parameters[index].detach());
      loss =
          loss.add(divergence(offset, log_scale, prior.at(index)), 1 / static_cast<double>(rows));
    }
    losses.push_back(minimise(loss, groups));
    if (options.progress) options.progress({"training", step, options.iterations, losses.back()});
  }
  return losses;
}

void Mfvi::shrink_until_harmless(const Batches& data, const Residuals& before) {
  const c10::NoGradGuard guard;
  const Likelihood likelihood = task().likelihood;
  const auto plain_outputs = [&](const Inputs& inputs) { return run(network_, inputs, means_); };
  Residuals after = residuals_of(plain_outputs, data, task());
  if (after.mean_nll().sub(before.mean_nll()).max().item<double>() > nll_tolerance(likelihood)) {
    means_ = tunable_copy(network_);
    after = before;
  }
  // Training counts the weights' spread as error, and a prediction would add it once more.
  if (likelihood == Likelihood::regression && !options_.noise_std) {
    log_noise_ = after.mean_square().log().div(2).to(log_noise_.options());
  }

  const std::vector<Batch> sample = rows_to_check(data, options_.seed);
  const LogScales trained = log_scales_;
  const auto narrow = [&](double shrinkage) {
    for (const auto& [index, log_scale] : trained)
      log_scales_[index] = log_scale.sub(std::log(shrinkage) / 2);
  };
  const auto nll_of = [&](const std::function<at::Tensor(const Inputs&)>& draws_for) {
    std::vector<at::Tensor> parts;
    for (const Batch& batch : sample) {
      const at::Tensor draws = draws_for(batch.inputs);
      if (likelihood == Likelihood::classification) {
        const Labelled rows = labelled(draws.softmax(2).mean(0), batch.targets, likelihood);
        parts.push_back(row_nll(rows.outputs, rows.targets));
        continue;
      }
      const Labelled rows = labelled(draws.mean(0), batch.targets, likelihood);
      parts.push_back(row_nll({rows.outputs, draws.sub(rows.outputs).square().mean(0)},
                              rows.targets, likelihood, noise_variances()));
    }
    return at::cat(parts);
  };
  const at::Tensor plain =
      nll_of([&](const Inputs& inputs) { return plain_outputs(inputs).unsqueeze(0); });
  narrow(least_shrinkage([&](double shrinkage) {
    narrow(shrinkage);
    return is_harmless(nll_of([&](const Inputs& inputs) { return fixed_draws(inputs); }), plain,
                       likelihood);
  }));
}

std::vector<double> Mfvi::fit(const Batches& data, const MfviFitOptions& options) {
  check_iterations(options.iterations);
  require_positive(options.mean_rate.value_or(1), "lr");
  require_positive(options.scale_rate, "scale_lr");
  require_positive(options.noise_rate, "noise_lr");
  const c10::AutoGradMode gradients_on(true);
  Mfvi fresh(source_, task(), options_);  // A failure leaves an earlier fit whole.
  fresh.source_ = source_;
  fresh.network_ = snapshot(source_);
  const Unset unset{.noise = !options_.noise_std, .prior = !options_.prior_precision};
  const Unseen unseen = checked_as_if_unseen(fresh.network_, data, task(), unset, options_.seed);
  const Residuals& residuals = unseen.residuals;
  const Deviations prior = fresh.initialise(first_batch(data).inputs, residuals);
  std::vector<double> losses = fresh.train(data, residuals.rows(), prior, options);
  if (!options_.prior_precision && options.iterations > 0)
    fresh.shrink_until_harmless(unseen.data, residuals);
  if (unseen.optimism > 0) {  // The means and the noise were trained on the rows as they are.
    const at::Tensor least = residuals.mean_square().log().div(2).to(fresh.log_noise_.options());
    fresh.log_noise_ = fresh.log_noise_.detach().maximum(least);
  }
  *this = std::move(fresh);
  return losses;
}

at::Tensor Mfvi::draw_latent(const Inputs& inputs, const DrawOptions& options) const {
  const at::Generator generator = generator_from(options.seed);
  std::vector<at::Tensor> draws;
  for (std::int64_t i = 0; i < options.count; ++i) {
    if (options.covariance == Covariance::joint) {
      Weights drawn = means_;
      for (const auto& [index, log_scale] : log_scales_) {
        drawn.parameters[index] = drawn.parameters[index].addcmul(
            log_scale.exp(), standard_normal(log_scale.sizes(), generator, log_scale.options()));
      }
      draws.push_back(run(network_, inputs, drawn));
    } else {
      const c10::AutoGradMode unfused(true);
      draws.push_back(
          run_flipout(network_, inputs, means_, log_scales_, Mode::evaluation, generator).detach());
    }
    if (i > 0) continue;
    require_memory(2.0 * options.count * draws[0].nbytes(), draws[0].device(), "Drawing",
                   "Take fewer draws or fewer rows.");
  }
  return at::stack(draws);
}

at::Tensor Mfvi::fixed_draws(const Inputs& inputs) const {
  return draw_latent(inputs, {options_.num_samples, Covariance::joint,
                              Random(options_.seed).split(predicting).bits()});
}

Gaussian Mfvi::compute_latent(const Inputs& inputs, Covariance form) const {
  const at::Tensor draws = fixed_draws(inputs);
  const at::Tensor mean = draws.mean(0);
  at::Tensor deviations = draws.sub(mean).div(std::sqrt(options_.num_samples)).permute({1, 2, 0});
  if (form == Covariance::diagonal) return {mean, deviations.square().sum(2)};
  if (form == Covariance::joint) deviations = deviations.flatten(0, 1);
  return {mean, deviations.matmul(deviations.mT())};
}

std::map<std::string, std::pair<at::Tensor, at::Tensor>> Mfvi::distributions() const {
  require_fitted();
  std::map<std::string, std::pair<at::Tensor, at::Tensor>> found;
  for (const auto& [index, log_scale] : log_scales_) {
    found[network_.parameter_names[index]] = {means_.parameters[index].detach().clone(),
                                              log_scale.detach().exp()};
  }
  return found;
}

void Mfvi::store(Archive& archive) const {
  store_tuned(archive, network_, means_);
  for (const auto& [index, log_scale] : log_scales_) {
    archive.tensors[scale_entry(network_, index)] = log_scale;
  }
  archive.tensors["log_noise"] = log_noise_;
  archive.set_number("prior_precision", options_.prior_precision);
  archive.set_integer("n_samples", options_.num_samples);
  archive.set_integer("fixed_means", options_.fixed_means ? 1 : 0);
  archive.set_integer("seed", static_cast<std::int64_t>(options_.seed));
}

Mfvi::Mfvi(const Network& network, const Archive& archive)
    : Posterior(archive, "mfvi"),
      source_(with_two_logits(network, task())),
      network_(matching_snapshot(archive, source_)),
      options_{.prior_precision = archive.number_if_any("prior_precision"),
               .num_samples = archive.integer("n_samples"),
               .fixed_means = archive.integer("fixed_means") != 0,
               .seed = static_cast<std::uint64_t>(archive.integer("seed"))},
      means_(stored_tuned(archive, network_)),
      log_noise_(archive.values("log_noise").to(working_options(network))) {
  require_positive(options_.num_samples, "n_samples");
  for (std::size_t index = 0; index < means_.parameters.size(); ++index) {
    const std::string name = scale_entry(network_, index);
    if (!archive.tensors.contains(name)) continue;
    const at::Tensor& mean = means_.parameters[index];
    log_scales_[index] = archive.tensor(name, mean.sizes()).to(mean.options());
  }
}

}  // namespace posterity::posthoc
