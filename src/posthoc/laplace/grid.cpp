#include "posthoc/laplace/grid.h"

#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>

#include "posthoc/checks.h"
#include "posthoc/observed.h"
#include "posthoc/residuals.h"
#include "posthoc/running.h"
#include "posthoc/shrinkage.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// The numbers that are kept in Jacobians at a time.
constexpr double most_held = 0x1p26;

std::vector<Hyperparameters> default_grid() {
  std::vector<Hyperparameters> grid(100);
  for (int i = 0; i < 100; ++i) grid[i].prior_precision = std::pow(10, -4 + 8 * i / 99.0);
  return grid;
}

Directions contrasts_of(const at::Tensor& logits) { return {.shared = logit_contrasts(logits)}; }

/// Labelled rows, differentiated as a link needs them.
struct HeldRows {
  Jacobian jacobian;
  at::Tensor targets;
};

std::optional<HeldRows> hold(const GridModel& model, const Batch& batch, Link link) {
  const Likelihood likelihood = model.posterior.task().likelihood;
  const at::Tensor mask = label_mask(batch.targets, likelihood);
  if (mask.defined() && !mask.any().item<bool>()) return std::nullopt;
  const bool contrasts = likelihood == Likelihood::classification && link == Link::centred_probit &&
                         model.takes_contrasts;
  Jacobian jacobian =
      model.jacobian(batch.inputs, {.aim = contrasts ? contrasts_of : Aim(), .mask = mask});
  at::Tensor targets =
      checked_targets(masked_targets(batch.targets, mask), jacobian.outputs, likelihood);
  if (model.prepare) jacobian = model.prepare(jacobian);
  return HeldRows{std::move(jacobian), std::move(targets)};
}

at::Tensor linked(const GridModel& model, const Jacobian& jacobian, Link link,
                  const DrawOptions& draws = {}) {
  const bool contrasts = link == Link::centred_probit && model.takes_contrasts;
  const at::Tensor covariance = model.covariance(
      jacobian, contrasts || link == Link::probit ? Covariance::diagonal : Covariance::full);
  return contrasts ? centred_probit(jacobian.outputs, covariance)
                   : apply_link({jacobian.outputs, covariance}, link, draws);
}

/// Enough rows to tell the tolerance from chance, at a quarter of the fit's cost or less. A small
/// network gets many, since they cost next to nothing.
std::int64_t affordable_rows(const Linearisation& model, std::int64_t rows) {
  const double cheap = 0x1p28 / count_of(model.network());
  const double wanted = std::clamp(std::max(rows / 4.0, cheap), 32.0, 1024.0);
  return std::max(8.0, wanted / model.num_tokens());
}

/// Each row's negative log likelihood, for the rows that `check_precision_on` draws.
class RowScores {
 public:
  RowScores(const GridModel& model, const std::vector<Batch>& groups)
      : model_(model), link_(model.posterior.usual_link()) {
    double size = 0;
    std::vector<at::Tensor> plain;
    for (const Batch& group : groups) {
      for (const Batch& batch : split(group, model.rows_at_once(group.inputs))) {
        std::optional<HeldRows> held = hold(model, batch, link_);
        if (!held) continue;
        const at::Tensor& outputs = held->jacobian.outputs;
        plain.push_back(row_nll({outputs, outputs.new_zeros({1})}, held->targets, likelihood(),
                                model.posterior.noise_variances()));
        size += held->jacobian.size();
        runs_.emplace_back(batch, size <= 2 * most_held ? std::move(held) : std::nullopt);
      }
    }
    if (!plain.empty()) plain_ = at::cat(plain);
  }

  [[nodiscard]] Likelihood likelihood() const { return model_.posterior.task().likelihood; }
  /// Of the network alone. Undefined if no row has a label.
  [[nodiscard]] const at::Tensor& plain() const { return plain_; }

  /// Infinite where the precision is not positive definite.
  const at::Tensor& at_factor(double factor) {
    at::Tensor& nll = known_[factor];
    if (nll.defined()) return nll;
    model_.set({factor});
    std::vector<at::Tensor> parts;
    try {
      for (const auto& [batch, kept] : runs_)
        parts.push_back(score(kept ? *kept : *hold(model_, batch, link_)));
    } catch (const InputError&) {
      parts = {plain_ + INFINITY};
    }
    return nll = at::cat(parts);
  }

 private:
  [[nodiscard]] at::Tensor score(const HeldRows& held) const {
    const auto& [jacobian, targets] = held;
    if (likelihood() == Likelihood::classification) {
      return row_nll(linked(model_, jacobian, link_), targets);
    }
    return row_nll({jacobian.outputs, model_.covariance(jacobian, Covariance::diagonal)}, targets,
                   likelihood(), model_.posterior.noise_variances());
  }

  const GridModel& model_;
  Link link_;
  std::vector<std::pair<Batch, std::optional<HeldRows>>> runs_;  ///< Held as far as memory goes.
  at::Tensor plain_;
  std::map<double, at::Tensor> known_;
};

}  // namespace

at::Tensor centred_probabilities(const GridModel& model, const Inputs& inputs) {
  const Jacobian jacobian =
      model.jacobian(inputs, {.aim = model.takes_contrasts ? contrasts_of : Aim(),
                              .differentiable = c10::GradMode::is_enabled()});
  at::Tensor probabilities = linked(model, jacobian, Link::centred_probit);
  require_finite(probabilities, "the predicted covariance");
  return probabilities;
}

std::vector<double> search_grid(const GridModel& model, const Batches& validation,
                                const GridSearch& options) {
  const c10::NoGradGuard guard;
  const std::vector<Hyperparameters> grid = options.grid.empty() ? default_grid() : options.grid;
  for (const Hyperparameters& candidate : grid) model.set(candidate);  // Refuses a bad one now.
  const Task& task = model.posterior.task();
  const auto nll_of = [&](const HeldRows& held, const DrawOptions& draws) {
    const auto& [jacobian, targets] = held;
    if (task.likelihood == Likelihood::classification) {
      return summed_nll(linked(model, jacobian, options.link, draws), targets);
    }
    const Gaussian latent{jacobian.outputs, model.covariance(jacobian, Covariance::full)};
    return summed_nll(observed(latent, Covariance::full, task, model.posterior.noise_variances()),
                      targets);
  };

  std::vector<double> scores(grid.size());
  std::vector<HeldRows> held;
  std::exception_ptr failure;
  double held_size = 0;
  std::int64_t rows = 0;
  const auto score_held = [&] {
    for (std::size_t i = 0; i < grid.size() && !held.empty(); ++i) {
      model.set(grid[i]);
      // All candidates get the same draws, so that noise does not choose among them.
      DrawOptions draws{options.draws.count, Covariance::full, options.draws.seed + rows};
      try {
        for (const HeldRows& some : held) {
          scores[i] += nll_of(some, draws);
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
  Residuals residuals(task);
  for_each_run(validation, model.rows_at_once, [&](const Batch& batch) {
    std::optional<HeldRows> some = hold(model, batch, options.link);
    if (!some) return;
    if (task.likelihood == Likelihood::regression) {
      residuals.add(batch.inputs, some->jacobian.outputs, in_network_units(some->targets, task));
    }
    held_size += some->jacobian.size();
    rows += some->jacobian.rows();
    held.push_back(*std::move(some));
    if (held_size > most_held) score_held();
  });
  residuals.refuse_validation_slips();
  score_held();

  for (double& score : scores) score = std::isnan(score / rows) ? INFINITY : score / rows;
  const auto best = std::ranges::min_element(scores);
  if (std::isinf(*best)) {
    if (failure) std::rethrow_exception(failure);
    throw InputError("No candidate gives the validation data a finite likelihood.");
  }
  model.set(grid[best - scores.begin()]);
  return scores;
}

void check_precision_on(const GridModel& model, const Batches& data, std::int64_t rows,
                        std::uint64_t seed) {
  const c10::NoGradGuard guard;
  const Linearisation& linear = model.linearisation;
  // Such a network can be fitted by a Fisher and drawn from, but one row's Jacobian is gigabytes.
  if (linear.work_per_row(linear.num_outputs()) * linear.num_tokens() > 0x1p29) return;
  RowScores scores(model, draw_rows(data, affordable_rows(linear, rows), ~seed).groups);
  if (!scores.plain().defined()) return;
  double factor = least_shrinkage([&](double candidate) {
    return is_harmless(scores.at_factor(candidate), scores.plain(), scores.likelihood());
  });
  // Rows that the network is too sure of, as it is of those that it has not seen, can ask for more.
  const auto mean_at = [&](double candidate) {
    return scores.at_factor(candidate).mean().item<double>();
  };
  const double tolerance = nll_tolerance(scores.likelihood());
  for (const double step : {4.0, 0.25}) {
    while (mean_at(factor * step) < mean_at(factor) - tolerance) factor *= step;
  }
  model.set({factor});
}

void search_unset(const GridModel& model, const Batches& validation, bool precision, bool noise,
                  const OnProgress& progress) {
  const Posterior& posterior = model.posterior;
  std::vector<std::optional<double>> noises{std::nullopt};
  if (noise && posterior.task().likelihood == Likelihood::regression) {
    const at::Tensor squares =
        residuals_of(model.linearisation.network(), validation, posterior.task(), /*of_y=*/true)
            .mean_square();
    const auto growth = (squares.cpu() / posterior.noise_variances().cpu()).mean().item<double>();
    const double error = std::sqrt(growth * posterior.noise_variance());
    // The noise explains some share of the network's error, and the spread of the weights the rest.
    noises = {0.5 * error, 0.7 * error, 0.85 * error, error};
  } else if (!precision) {
    return;
  }
  GridSearch search{.link = posterior.usual_link(), .progress = progress};
  const int reach = precision ? 9 : 0;
  for (int half_decades = -reach; half_decades <= reach; ++half_decades) {
    for (const std::optional<double> sigma : noises) {
      search.grid.push_back({std::pow(10, half_decades / 2.0), sigma});
    }
  }
  search_grid(model, validation, search);
}

}  // namespace posterity::posthoc
