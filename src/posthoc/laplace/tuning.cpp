// Choosing the prior and the noise: on validation data, by the evidence, and during training.
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cmath>

#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/laplace/grid.h"
#include "posthoc/observed.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

std::vector<Hyperparameters> default_grid() {
  std::vector<Hyperparameters> grid(100);
  for (int i = 0; i < 100; ++i) grid[i].prior_precision = std::pow(10, -4 + 8 * i / 99.0);
  return grid;
}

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

  void apply(Laplace& laplace) const {
    laplace.set_prior_precision(precision());
    if (log_sigma_.requires_grad()) laplace.set_sigma_noise(sigma());
  }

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

std::vector<double> search_grid(const GridModel& model, const Batches& validation,
                                const GridSearch& options) {
  const c10::NoGradGuard guard;
  const std::vector<Hyperparameters> grid = options.grid.empty() ? default_grid() : options.grid;
  for (const Hyperparameters& candidate : grid) model.set(candidate);  // Refuses a bad one now.
  const Task& task = model.posterior.task();
  const bool regression = task.likelihood == Likelihood::regression;
  const Covariance form =
      !regression && options.link == Link::probit ? Covariance::diagonal : Covariance::full;

  std::vector<double> scores(grid.size());
  std::vector<std::pair<Jacobian, at::Tensor>> held;
  std::exception_ptr failure;
  double held_size = 0;
  std::int64_t rows = 0;
  const auto score_held = [&] {
    for (std::size_t i = 0; i < grid.size() && !held.empty(); ++i) {
      model.set(grid[i]);
      // All candidates get the same draws, so that noise does not choose among them.
      DrawOptions draws{options.draws.count, form, options.draws.seed + rows};
      try {
        for (const auto& [jacobian, targets] : held) {
          const Gaussian latent{jacobian.outputs, model.covariance(jacobian, form)};
          const double noise = model.posterior.noise_variance();
          scores[i] += regression ? summed_nll(observed(latent, form, task, noise), targets)
                                  : summed_nll(apply_link(latent, options.link, draws), targets);
          --draws.seed;
        }
      } catch (const InputError&) {
        failure = std::current_exception();
        scores[i] = INFINITY;
      }
      if (options.progress) options.progress({"grid", std::int64_t(i) + 1, std::ssize(grid)});
    }
    held.clear();
    held_size = 0;
  };
  for_each_run(validation, model.rows_at_once, [&](const Batch& batch) {
    const Jacobian jacobian = model.jacobian(batch.inputs);
    held.emplace_back(jacobian, checked_targets(batch.targets, jacobian.outputs, task.likelihood));
    held_size += jacobian.size();
    rows += jacobian.rows();
    if (held_size > 0x1p26) score_held();
  });
  score_held();

  for (double& score : scores) score = std::isnan(score) ? INFINITY : score / rows;
  const auto best = std::ranges::min_element(scores);
  if (std::isinf(*best)) {
    if (failure) std::rethrow_exception(failure);
    throw InputError("No candidate gives the validation data a finite likelihood.");
  }
  model.set(grid[best - scores.begin()]);
  return scores;
}

std::vector<double> Laplace::tune_on(const Batches& validation, const GridSearch& options) {
  const Linearisation& model = checked_fit().model;
  const double sigma = sigma_noise_;
  auto undo = c10::make_scope_exit([&, precision = prior_precision_] {
    set_prior_precision(precision);
    set_sigma_noise(sigma);
  });
  const auto jacobian = [&](const Inputs& inputs) {
    return model.jacobian(inputs, {.keep_positions = options_.structure == Structure::kron});
  };
  const auto set = [&](const Hyperparameters& values) {
    set_prior_precision(at::scalar_tensor(values.prior_precision, at::kDouble));
    set_sigma_noise(values.sigma_noise.value_or(sigma));
  };
  const auto covariance = [&](const Jacobian& rows, Covariance form) {
    return conditioned().curvature->covariance(rows, form);
  };
  const bool probit = options.link == Link::probit;
  const std::int64_t step = rows_at_once(probit ? Covariance::diagonal : Covariance::full);
  std::vector<double> scores =
      search_grid({*this, step, jacobian, set, covariance}, validation, options);
  undo.release();
  return scores;
}

void Laplace::tune_by_evidence(const EvidenceTuning& options) {
  const Linearisation& model = checked_fit().model;
  require_positive(options.rate, "lr");
  if (options.steps < 0) throw InputError("n_steps must be 0 or more.");
  at::Tensor start = options.start.defined() ? options.start : at::scalar_tensor(1);
  require_positive(start.numel() > 0 ? start.min().item<double>() : 0, "init_prior_prec");
  if (start.numel() == 1) {
    start = start.reshape({1}).expand({count_for(options.structure, num_tensors(), model.size())});
  }
  EvidenceAscent ascent(start.to(model.options().device()), sigma_noise_,
                        options.tune_noise && task().likelihood == Likelihood::regression);
  for (std::int64_t step = 1; step <= options.steps; ++step) {
    const double loss = ascent.step(*this, options.rate);
    if (options.progress) options.progress({"evidence", step, options.steps, loss});
  }
  ascent.apply(*this);
}

EvidenceTraining train_by_evidence(const Network& network, const Batches& data, const Task& task,
                                   const EvidenceTrainingOptions& options) {
  check(options);
  const c10::AutoGradMode gradients_on(true);
  const Network trained = snapshot(network);
  std::vector<at::Tensor> leaves;
  Prior prior;
  std::int64_t size = 0;
  for (const std::int64_t i : trainable_parameters(trained).parameters) {
    leaves.push_back(trained.weights.parameters[i].requires_grad_());
    prior.shapes.push_back({Role::other, leaves.back().numel()});
    size += leaves.back().numel();
  }
  LaplaceOptions settings = options.laplace;
  settings.subset = WeightSubset::all;
  Laplace(trained, task, settings).set_sigma_noise(options.sigma_noise);  // Refuses bad ones now.
  const std::int64_t count = count_for(options.prior_structure, std::ssize(leaves), size);
  EvidenceAscent ascent(
      at::full({count}, options.prior_precision, working_options(trained).dtype(at::kDouble)),
      options.sigma_noise, options.tune_noise && task.likelihood == Likelihood::regression);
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
    laplace.fit(data);
    for (std::int64_t step = 0; due && step < options.steps; ++step) {
      evidences.push_back(ascent.step(laplace, options.rate));
    }
    ascent.apply(laplace);
    const auto score = -laplace.evidence().total().item<double>();
    if (score < lowest) lowest = score, best = EvidenceTraining{std::move(laplace), copy};
  }
  return {std::move(best->laplace), best->network, evidences, losses};
}

}  // namespace posterity::posthoc
