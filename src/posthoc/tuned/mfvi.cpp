#include "posterity/posthoc/mfvi.h"

#include <ATen/ops/rand.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>

#include "posterity/random.h"
#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/tuned/flipout.h"
#include "posthoc/tuned/tuning.h"

namespace posterity::posthoc {
namespace {

enum Stream : std::uint64_t { starting, training, predicting };

/// Leaves that move at one rate.
class Group {
 public:
  Group(std::vector<at::Tensor> leaves, MfviOptimiser optimiser, double rate)
      : leaves_(std::move(leaves)), rate_(rate) {
    if (optimiser == MfviOptimiser::adam) {
      adam_.emplace(leaves_);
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
      leaves_[i].detach().sub_(slopes[i].add(velocities_[i], momentum), rate_);
    }
  }

 private:
  std::vector<at::Tensor> leaves_, velocities_;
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

/// KL(N(mean, exp(2 log_scale)) || N(0, 1 / precision)), summed.
at::Tensor divergence(const at::Tensor& mean, const at::Tensor& log_scale, double precision) {
  const at::Tensor second_moment = mean.square().add(log_scale.mul(2).exp());
  return second_moment.mul(precision / 2).sub(log_scale).sub((std::log(precision) + 1) / 2).sum();
}

std::string scale_entry(const Network& network, std::size_t index) {
  return "log_scale." + network.parameter_names.at(index);
}

}  // namespace

Mfvi::Mfvi(Network network, Task task, const MfviOptions& options)
    : Posterior(std::move(task)), source_(std::move(network)), options_(options) {
  require_positive(options.prior_precision, "prior_precision");
  require_positive(options.num_samples, "n_samples");
  require_positive(options.noise_std.value_or(1), "noise_std");
}

double Mfvi::noise_variance() const {
  if (!options_.noise_std) require_fitted();
  return fitted() ? std::exp(2 * log_noise_.item<double>()) : std::pow(*options_.noise_std, 2);
}

std::int64_t Mfvi::initialise(const Batches& data) {
  double bytes = 0;
  for (const at::Tensor& parameter : source_.weights.parameters) bytes += parameter.nbytes();
  const at::TensorOptions working = working_options(source_);
  require_memory(14 * bytes, working.device(), "MFVI", "FMGP and last-layer Laplace need less.");
  network_ = snapshot(source_);
  means_ = tunable_copy(network_);
  log_scales_.clear();
  const at::Generator generator = generator_from(Random(options_.seed).split(starting).bits());
  for (const LayerCall& call : layer_calls(network_, means_, first_batch(data).inputs)) {
    if (call.kind == LayerKind::layer_norm || call.kind == LayerKind::group_norm) continue;
    for (const std::optional<std::size_t> index : {call.weight_index, call.bias_index}) {
      if (!index || log_scales_.contains(*index)) continue;
      const at::Tensor& mean = means_.parameters[*index];
      log_scales_[*index] = at::rand(mean.sizes(), generator).sub(6).to(mean.options());
    }
  }
  if (log_scales_.empty()) {
    throw InputError("MFVI needs a network with a dense, convolution or batch-norm layer.");
  }

  const c10::NoGradGuard guard;
  const bool measures = task().likelihood == Likelihood::regression && !options_.noise_std;
  std::int64_t rows = 0;
  double squares = 0;
  for_each_batch(data, [&](const Batch& batch) {
    rows += batch.inputs.rows();
    if (!measures) return;
    const at::Tensor outputs = run(network_, batch.inputs, means_);
    const at::Tensor targets = checked_targets(batch.targets, outputs, Likelihood::regression);
    squares += targets.sub(outputs).square().mean(1).sum().item<double>();
  });
  const double error = std::sqrt(squares / static_cast<double>(rows));
  log_noise_ =
      at::scalar_tensor(std::log(options_.noise_std.value_or(error > 0 ? error : 1)), working);
  return rows;
}

std::vector<double> Mfvi::train(const Batches& data, std::int64_t rows,
                                const MfviFitOptions& options) {
  std::vector<at::Tensor> tuned;
  std::vector<at::Tensor> scales;
  for (const auto& [index, log_scale] : log_scales_) {
    scales.push_back(log_scale.requires_grad_(true));
    if (options_.fixed_means || !network_.weights.parameters[index].requires_grad()) continue;
    tuned.push_back(means_.parameters[index]);
  }
  std::vector<Group> groups{
      {tuned, options.optimiser, options.mean_rate},
      {scales, options.optimiser, options.scale_rate},
      {{log_noise_.requires_grad_(true)}, MfviOptimiser::adam, options.noise_rate}};
  const Mode mode = options_.fixed_means ? Mode::evaluation : Mode::training;
  const at::Generator generator = generator_from(Random(options_.seed).split(training).bits());
  Cycle cycle(data);
  std::vector<double> losses;
  for (std::int64_t step = 1; step <= options.iterations; ++step) {
    const Batch batch = cycle.next();
    at::Tensor loss =
        mean_nll(run_flipout(network_, batch.inputs, means_, log_scales_, mode, generator),
                 batch.targets, task().likelihood, log_noise_);
    for (const auto& [index, log_scale] : log_scales_) {
      loss = loss.add(divergence(means_.parameters[index], log_scale, options_.prior_precision),
                      1 / static_cast<double>(rows));
    }
    losses.push_back(minimise(loss, groups));
    if (options.progress) options.progress({"training", step, options.iterations, losses.back()});
  }
  return losses;
}

std::vector<double> Mfvi::fit(const Batches& data, const MfviFitOptions& options) {
  check_iterations(options.iterations);
  require_positive(options.mean_rate, "lr");
  require_positive(options.scale_rate, "scale_lr");
  require_positive(options.noise_rate, "noise_lr");
  const c10::AutoGradMode gradients_on(true);
  Mfvi fresh(source_, task(), options_);  // A failure leaves an earlier fit whole.
  const std::int64_t rows = fresh.initialise(data);
  std::vector<double> losses = fresh.train(data, rows, options);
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

Gaussian Mfvi::compute_latent(const Inputs& inputs, Covariance form) const {
  const at::Tensor draws = draw_latent(inputs, {options_.num_samples, Covariance::joint,
                                                Random(options_.seed).split(predicting).bits()});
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
      source_(network),
      network_(matching_snapshot(archive, network)),
      options_{.prior_precision = archive.number("prior_precision"),
               .num_samples = archive.integer("n_samples"),
               .fixed_means = archive.integer("fixed_means") != 0,
               .seed = static_cast<std::uint64_t>(archive.integer("seed"))},
      means_(stored_tuned(archive, network_)),
      log_noise_(archive.tensor("log_noise", {}).to(working_options(network))) {
  require_positive(options_.num_samples, "n_samples");
  for (std::size_t index = 0; index < means_.parameters.size(); ++index) {
    const std::string name = scale_entry(network_, index);
    if (!archive.tensors.contains(name)) continue;
    const at::Tensor& mean = means_.parameters[index];
    log_scales_[index] = archive.tensor(name, mean.sizes()).to(mean.options());
  }
}

}  // namespace posterity::posthoc
