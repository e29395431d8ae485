// Choosing the prior and the noise: on validation data, by the evidence, and during training.
#include <ATen/ops/full.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>

#include <cmath>

#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/laplace/grid.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// Adam on the logarithms of the prior precision and, if asked, of the noise.
class EvidenceAscent {
 public:
  EvidenceAscent(const at::Tensor& precision, double sigma, bool tune_noise)
      : log_precision_(precision.detach().to(at::kDouble).flatten().log().requires_grad_()),
        log_sigma_(log_precision_.new_full({}, std::log(sigma)).requires_grad_(tune_noise)),
        adam_(tune_noise ? std::vector{log_precision_, log_sigma_} : std::vector{log_precision_}) {}

  /// Returns the negative log evidence before the step.
  double step(const Laplace& laplace, double rate) {
    const c10::AutoGradMode gradients_on(true);
    return adam_.minimise(-laplace.evidence(log_precision_.exp(), log_sigma_.exp()).total(), rate);
  }

  [[nodiscard]] at::Tensor precision() const { return log_precision_.detach().exp(); }
  [[nodiscard]] double sigma() const { return std::exp(log_sigma_.item<double>()); }

 private:
  at::Tensor log_precision_, log_sigma_;
  Adam adam_;
};

std::int64_t count_for(PriorStructure structure, std::int64_t tensors, std::int64_t parameters) {
  if (structure == PriorStructure::scalar) return 1;
  return structure == PriorStructure::layerwise ? tensors : parameters;
}

void check(const EvidenceTrainingOptions& options) {
  require_positive(options.epochs, "n_epochs");
  require_positive(options.frequency, "marglik_frequency");
  require_positive(options.rate, "lr_hyp");
  require_positive(options.prior_precision, "prior_prec_init");
  if (options.steps < 0) throw InputError("n_hypersteps must be 0 or more.");
}

}  // namespace

std::vector<double> Laplace::tune_on(const Batches& validation, const GridSearch& options) {
  GridModel model =
      grid_model(options.link == Link::probit ? Covariance::diagonal : Covariance::full);
  const double sigma = sigma_noise_;
  const at::Tensor ratios = noise_ratios_;
  const bool noise_was_set = noise_is_set_;
  const auto restore_noise = [&](const at::Tensor& precision) {
    adopt(precision, sigma);
    noise_ratios_ = ratios;
    noise_is_set_ = noise_was_set;
  };
  auto undo = c10::make_scope_exit([&, precision = prior_precision_] { restore_noise(precision); });
  model.set = [&](const Hyperparameters& values) {
    restore_noise(at::scalar_tensor(values.prior_precision, at::kDouble));
    if (values.sigma_noise) set_sigma_noise(*values.sigma_noise);
  };
  std::vector<double> scores = search_grid(model, validation, options);
  undo.release();
  precision_is_set_ = true;
  return scores;
}

void Laplace::tune_by_evidence(const EvidenceTuning& options) {
  const Linearisation& model = checked_fit().model;
  require_positive(options.rate, "lr");
  if (options.steps < 0) throw InputError("n_steps must be 0 or more.");
  const bool tune_noise = options.tune_noise && task().likelihood == Likelihood::regression;
  auto undo = c10::make_scope_exit(
      [&, precision = prior_precision_, sigma = sigma_noise_] { adopt(precision, sigma); });
  at::Tensor start = options.start;
  if (!start.defined()) {
    // Adam moves a logarithm by about `rate` in a step, so it must start in the right decade.
    adopt(typical_precision(PriorStructure::scalar), sigma_noise_);
    if (options_.curvature != CurvatureKind::hessian) approach_best_evidence(true, tune_noise);
    start = prior_precision_;
  }
  require_positive(start.numel() > 0 ? start.min().item<double>() : 0, "init_prior_prec");
  if (start.numel() == 1) {
    start = start.reshape({1}).expand({count_for(options.structure, num_tensors(), model.size())});
  }
  EvidenceAscent ascent(start.to(model.options().device()), sigma_noise_, tune_noise);
  for (std::int64_t step = 1; step <= options.steps; ++step) {
    const double loss = ascent.step(*this, options.rate);
    if (options.progress) options.progress({"evidence", step, options.steps, loss});
  }
  adopt(ascent.precision(), tune_noise ? ascent.sigma() : sigma_noise_);
  undo.release();
  precision_is_set_ = true;
  noise_is_set_ = noise_is_set_ || tune_noise;
}

EvidenceTraining train_by_evidence(const Network& network, const Batches& data, const Task& task,
                                   const EvidenceTrainingOptions& options) {
  check(options);
  const c10::AutoGradMode gradients_on(true);
  const Network trained = trainable_copy(with_two_logits(network, task));
  std::vector<at::Tensor> leaves;
  Prior prior;
  std::int64_t size = 0;
  for (const std::int64_t i : trainable_parameters(trained).parameters) {
    leaves.push_back(trained.weights.parameters[i]);
    prior.shapes.push_back({Role::other, leaves.back().numel()});
    size += leaves.back().numel();
  }
  LaplaceOptions settings = options.laplace;
  settings.subset = WeightSubset::all;
  Laplace(trained, task, settings).set_sigma_noise(options.sigma_noise);  // Refuses bad ones now.
  const bool tune_noise = options.tune_noise && task.likelihood == Likelihood::regression;
  const std::int64_t count = count_for(options.prior_structure, std::ssize(leaves), size);
  EvidenceAscent ascent(
      at::full({count}, options.prior_precision, working_options(trained).dtype(at::kDouble)),
      options.sigma_noise, tune_noise);
  Adam adam(leaves);
  const double rows = count_rows(data);

  // The mean squared error or cross-entropy, with the prior in the same units.
  const auto train_on = [&](const Batch& batch) {
    const at::Tensor outputs = run(trained, batch.inputs, trained.weights, Mode::training);
    at::Tensor loss = summed_loss(outputs, batch.targets, task.likelihood) / batch.inputs.rows();
    const double weight = std::pow(ascent.sigma(), 2) * settings.temperature / (2 * rows);
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      loss = loss + weight * (prior.of_block(i) * leaves[i].flatten().square()).sum();
    }
    if (task.likelihood == Likelihood::regression) loss = 2 * loss;
    if (!options.step) return adam.minimise(loss, 1e-3);
    options.step(leaves, gradients(loss, leaves));
    return loss.item<double>();
  };

  std::optional<EvidenceTraining> best;
  double lowest = INFINITY;
  std::vector<double> evidences;
  std::vector<double> losses;
  for (std::int64_t epoch = 1; epoch <= options.epochs; ++epoch) {
    prior.precision = ascent.precision();
    double& loss = losses.emplace_back();
    for_each_batch(
        data, [&](const Batch& batch) { loss += train_on(batch) * batch.inputs.rows() / rows; });
    if (options.progress) options.progress({"epochs", epoch, options.epochs, loss});
    const bool due = epoch % options.frequency == 0 && epoch >= options.burn_in;
    if (!due && (best || epoch < options.epochs)) continue;

    const Network copy = snapshot(trained);
    Laplace laplace(copy, task, settings);
    laplace.set_sigma_noise(options.sigma_noise);
    laplace.set_prior_precision(prior.precision);
    laplace.fit(data);
    for (std::int64_t step = 0; due && step < options.steps; ++step) {
      evidences.push_back(ascent.step(laplace, options.rate));
    }
    laplace.set_prior_precision(ascent.precision());
    if (tune_noise) laplace.set_sigma_noise(ascent.sigma());
    const auto score = -laplace.evidence().total().item<double>();
    if (score < lowest) lowest = score, best = EvidenceTraining{std::move(laplace), copy};
  }
  return {std::move(best->laplace), best->network, evidences, losses};
}

}  // namespace posterity::posthoc
