#include "posthoc/optimism.h"

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>

#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/copies.h"
#include "posthoc/laplace/left_out.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

/// From this growth on, the network has learnt its rows by heart.
constexpr double memorised_growth = 20;
/// Each row's gradient is computed on its own, which beyond this costs far more than a fit.
constexpr double most_weights = 0x1p22;

/// How much is measured: the kernel's decomposition and the gradients both take bounded time.
struct Effort {
  std::int64_t rows = 1024;
  std::int64_t outputs = 1;

  Effort(double weights, std::int64_t all_outputs) {
    constexpr double gradient_entries = 0x1p30;
    constexpr std::int64_t fewest_rows = 256;
    outputs = std::clamp(gradient_entries / (weights * fewest_rows), 1.0,
                         std::min(32.0, static_cast<double>(all_outputs)));
    while (rows > fewest_rows &&
           (outputs * std::pow(rows, 3) > 0x1p31 || weights * outputs * rows > gradient_entries)) {
      rows /= 2;
    }
  }
};

/// The trained weights' sizes with random signs: a network that has seen no target.
Network with_random_signs(const Network& network, std::uint64_t seed) {
  Network copy = trainable_copy(network);
  const at::Generator generator = generator_from(seed);
  for (const at::Tensor& parameter : copy.weights.parameters) {
    if (!parameter.requires_grad() || parameter.dim() < 2) continue;
    parameter.mul_(standard_normal(parameter.sizes(), generator, parameter.options()).sign());
  }
  return copy;
}

class Optimism {
 public:
  Optimism(const Network& network, RowDraw draw, std::int64_t most_rows, std::uint64_t seed)
      : network_(network),
        draw_(std::move(draw)),
        most_rows_(std::min(most_rows, draw_.total)),
        first_rows_(most_rows / 4),
        seed_(seed),
        trained_(linearised(snapshot(network))) {}

  /// Zero where it is slight.
  double of(std::int64_t output) {
    const LeftOut own = on_all_rows(trained_, output, Refit::weights);
    double error = own.error;
    if (error > memorised_growth * own.fitted) {
      // The kernel has then learnt the targets too, and may predict each far too well. One that has
      // learnt nothing errs on the other side.
      if (!untrained_) untrained_ = linearised(with_random_signs(network_, seed_));
      error = std::max(error, (error + on_all_rows(*untrained_, output, Refit::targets).error) / 2);
    }
    return error > slight_growth * own.fitted ? error - own.fitted : 0;
  }

 private:
  [[nodiscard]] Linearisation linearised(const Network& copy) const {
    return {copy, trainable_parameters(network_), draw_.groups[0].inputs};
  }

  /// The draw is in random order within each shape.
  [[nodiscard]] std::vector<Batch> first(std::int64_t rows) const {
    std::vector<Batch> some;
    some.reserve(draw_.groups.size());
    std::int64_t before = 0;
    for (const Batch& group : draw_.groups) {
      const std::int64_t start = std::exchange(before, before + group.inputs.rows());
      const std::int64_t count = before * rows / most_rows_ - start * rows / most_rows_;
      if (count > 0) some.push_back(slice(group, 0, count));
    }
    return some;
  }

  /// More rows lower the error, so a few settle most networks that are not overfit. Beyond the
  /// draw, the error goes on falling by the power law of its last doubling. Not so for rows that
  /// the network has clearly fitted: the more there are, the more the kernel knows of their
  /// targets.
  [[nodiscard]] LeftOut on_all_rows(const Linearisation& model, std::int64_t output,
                                    Refit refit) const {
    LeftOut found;
    double before = 0;
    for (std::int64_t rows = first_rows_;; rows *= 2) {
      before = found.error;
      found = leave_one_out(model, first(std::min(rows, most_rows_)), output, refit);
      const bool settled = refit == Refit::weights && found.error <= slight_growth * found.fitted;
      if (settled || rows >= draw_.total) return found;
      if (rows >= most_rows_) break;
    }
    const double doublings = std::log2(static_cast<double>(draw_.total) / most_rows_);
    if (found.error < before && found.evidence < clear_evidence)
      found.error *= std::pow(found.error / before, doublings);
    return found;
  }

  const Network& network_;
  RowDraw draw_;
  std::int64_t most_rows_;
  std::int64_t first_rows_;
  std::uint64_t seed_;
  Linearisation trained_;
  std::optional<Linearisation> untrained_;
};

/// For each output, on the CPU in float64. Undefined if there is none.
at::Tensor optimism_of(const Network& network, double weights, const Unseen& seen,
                       std::uint64_t seed) {
  constexpr std::int64_t fewest_rows = 3;  // One is left out, and one goes to the intercept.
  const Residuals& residuals = seen.residuals;
  // P weights that fit N values make the errors grow by 1 / (1 - P / N)^2 at most.
  const double enough_values = weights / (1 - 1 / std::sqrt(slight_growth));
  // A row is not left out while its copy stays in.
  const auto distinct = distinct_rows(seen.data, static_cast<std::int64_t>(enough_values));
  if (!distinct || distinct->rows < fewest_rows) return {};
  const double values =
      static_cast<double>(residuals.rows()) * distinct->rows / distinct->rows_with_copies;
  if (values >= enough_values) return {};
  const double unused = std::max(0.0, 1 - weights / values);

  const at::Tensor variances = residuals.target_variance().cpu();
  const std::int64_t outputs = variances.numel();
  const Effort effort(weights, outputs);
  RowDraw draw = draw_rows(distinct->data, effort.rows, seed);
  std::vector<std::int64_t> measured(effort.outputs);
  std::vector<double> found(effort.outputs);
  Optimism optimism(network, std::move(draw), effort.rows, seed);
  for (std::int64_t i = 0; i < effort.outputs; ++i) {
    measured[i] = i * outputs / effort.outputs;
    found[i] = optimism.of(measured[i]);
  }
  // The other outputs get the typical share of their variance.
  const at::Tensor places = at::tensor(measured, at::kLong);
  const at::Tensor own = at::tensor(found, at::kDouble);
  at::Tensor all = variances * (own / variances.index_select(0, places)).median();
  all.index_copy_(0, places, own);
  if (unused > 0) all = all.minimum(residuals.mean_square().cpu() * (1 / (unused * unused) - 1));
  return all.gt(0).any().item<bool>() ? all : at::Tensor();
}

/// Each target plus or minus its output's deviation, by the row's lot.
Batches jittered(const Batches& data, const at::Tensor& deviations, std::uint64_t seed) {
  const auto start = [=]() -> Batches::Cursor {
    return [deviations, lots = Lots(seed), next = data.start()]() mutable {
      std::optional<Batch> batch = next();
      if (!batch) return batch;
      const at::Tensor targets = batch->targets.to(at::kDouble);
      std::vector<double> signs;
      signs.reserve(targets.numel());
      for (const std::uint64_t lot : lots.draw(*batch)) {
        Random random(lot);
        for (std::int64_t i = targets.numel() / targets.size(0); i > 0; --i) {
          signs.push_back(random.uniform() < 0.5 ? -1 : 1);
        }
      }
      const at::Tensor moves =
          at::tensor(signs, at::kDouble).view({-1, deviations.numel()}) * deviations;
      batch->targets = targets + moves.view(targets.sizes()).to(targets.device());
      return batch;
    };
  };
  return {start, data.count};
}

std::optional<Unseen> with_larger_errors(const Network& network, double weights, const Unseen& seen,
                                         const Task& task, std::uint64_t seed) {
  const at::Tensor optimism = optimism_of(network, weights, seen, seed);
  if (!optimism.defined()) return std::nullopt;
  // Later draws of rows hash these targets, so no rounding error may reach them.
  constexpr double steps_per_doubling = 32;
  const at::Tensor steps = (optimism.sqrt().log2() * steps_per_doubling).round();
  const Batches moved = jittered(seen.data, (steps / steps_per_doubling).exp2(), seed + 1);
  return Unseen{moved, residuals_of(network, moved, task), optimism.mean().item<double>()};
}

/// The rows of `groups` get `labels`, wherever they come in the data.
Batches relabelled(const Batches& data, const std::vector<Batch>& groups, const at::Tensor& labels,
                   std::int64_t classes) {
  const std::vector<std::int64_t> given = integers_in(labels);
  std::unordered_map<std::uint64_t, std::int64_t> by_hash;
  std::size_t next_row = 0;
  for (const Batch& group : groups) {
    for (const std::uint64_t hash : row_hashes(group)) by_hash[hash] = given[next_row++];
  }
  const auto start = [=]() -> Batches::Cursor {
    return [by_hash, classes, next = data.start()]() mutable {
      std::optional<Batch> batch = next();
      if (!batch) return batch;
      const at::Tensor shape = at::zeros({batch->inputs.rows(), classes});
      std::vector<std::int64_t> own =
          integers_in(checked_targets(batch->targets, shape, Likelihood::classification));
      const std::vector<std::uint64_t> found = row_hashes(*batch);
      for (std::size_t row = 0; row < own.size(); ++row) {
        if (by_hash.contains(found[row])) own[row] = by_hash[found[row]];
      }
      batch->targets = at::tensor(own, at::kLong).to(batch->targets.device());
      return batch;
    };
  };
  return {start, data.count};
}

/// A part of the training rows would make a good classifier look bad, so it takes all or none.
std::optional<Unseen> with_more_mistakes(const Network& network, double weights, const Unseen& seen,
                                         const Task& task, std::uint64_t seed) {
  if (seen.residuals.per_token()) return std::nullopt;
  const auto distinct = distinct_rows(seen.data, Effort(weights, 1).rows);
  const bool all_labelled = distinct && distinct->rows_with_copies == seen.residuals.rows();
  if (!all_labelled) return std::nullopt;
  const std::vector<Batch> groups = draw_rows(distinct->data, distinct->rows, seed).groups;
  const Linearisation model(snapshot(network), trainable_parameters(network), groups[0].inputs);
  const auto [labels, evidence] = leave_labels_out(model, groups);
  if (evidence < clear_evidence) return std::nullopt;
  const Batches changed = relabelled(seen.data, groups, labels, model.num_outputs());
  return Unseen{changed, residuals_of(network, changed, task)};
}

}  // namespace

Unseen as_if_unseen(const Network& network, const Unseen& seen, const Task& task, Unset unset,
                    std::uint64_t seed) {
  const std::vector<at::Tensor>& parameters = network.weights.parameters;
  if (!unset.matters(task) || parameters.empty()) return seen;
  const c10::NoGradGuard guard;
  const auto changed =
      task.likelihood == Likelihood::regression ? with_larger_errors : with_more_mistakes;
  try {
    double weights = 0;
    for (const std::int64_t i : trainable_parameters(network).parameters)
      weights += parameters[i].numel();
    return weights > most_weights ? seen
                                  : changed(network, weights, seen, task, seed).value_or(seen);
  } catch (const InputError&) {  // No gradients, which the last layer's Laplace and FMGP allow.
    return seen;
  } catch (const c10::Error&) {  // An operator has no derivative.
    return seen;
  }
}

Unseen checked_as_if_unseen(const Network& network, const Batches& data, const Task& task,
                            Unset unset, std::uint64_t seed) {
  const Residuals residuals = residuals_of(network, data, task);
  residuals.refuse_slips(unset.noise);
  return as_if_unseen(network, {data, residuals}, task, unset, seed);
}

}  // namespace posterity::posthoc
