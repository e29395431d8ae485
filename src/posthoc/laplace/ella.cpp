#include "posterity/posthoc/ella.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>

#include "posthoc/checks.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/laplace/grid.h"
#include "posthoc/optimism.h"
#include "posthoc/passes.h"
#include "posthoc/residuals.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// A tile of the kernel is made from two Jacobians of about this many numbers.
constexpr double tile_size = 0x1p27;

void check(const EllaOptions& options) {
  require_positive(options.subsample_size, "subsample_size");
  require_positive(options.num_directions, "n_eigenvalues");
  if (options.num_directions > options.subsample_size) {
    throw InputError(fmt::format("n_eigenvalues is {}, and may not exceed subsample_size, {}.",
                                 options.num_directions, options.subsample_size));
  }
}

void refuse_if_too_large(const Linearisation& model, const EllaOptions& options, double count) {
  const double held = std::min(tile_size, count * model.held_per_row(1));
  const double numbers = 4 * count * count + 3 * held + model.work_per_row(model.num_outputs()) +
                         3 * std::min<double>(count, options.num_directions) * model.size();
  require_memory(8 * numbers, model.options().device(),
                 fmt::format("ELLA with {} rows and {} directions of {} parameters", count,
                             options.num_directions, model.size()),
                 "Lower subsample_size or n_eigenvalues.");
}

/// Rows `begin` to `end` of the groups, which start again once they are over.
std::vector<Inputs> rows_between(const std::vector<Batch>& groups, std::int64_t begin,
                                 std::int64_t end) {
  std::vector<Inputs> parts;
  for (std::int64_t top = 0; top < end;) {
    for (const Batch& group : groups) {
      const std::int64_t first = std::max<std::int64_t>(begin - top, 0);
      const std::int64_t last = std::min(end - top, group.inputs.rows());
      if (first < last) parts.push_back(group.inputs.slice(first, last));
      top += group.inputs.rows();
    }
  }
  return parts;
}

/// The leading right singular vectors of `count` rows of the Jacobian, by way of their kernel.
at::Tensor leading_directions(const Linearisation& model, const std::vector<Batch>& groups,
                              std::int64_t count, const EllaOptions& options,
                              const OnProgress& progress) {
  const std::int64_t classes = model.num_outputs();
  std::int64_t points = 0;
  for (const Batch& group : groups) points += group.inputs.rows();
  const at::Tensor numbers = at::arange(count);
  const at::Tensor point = numbers.remainder(points);
  const at::Tensor first = at::randint(classes, {points}, generator_from(options.seed), at::kLong);
  const at::Tensor output = (first.index_select(0, point) + numbers.floor_divide(points)) % classes;
  const std::int64_t step = std::max(1.0, tile_size / model.held_per_row(1));
  const auto tile = [&](std::int64_t begin) {
    const at::Tensor chosen = output.slice(0, begin, begin + step).view({-1, 1, 1});
    const at::Tensor one_hot = at::zeros({chosen.size(0), 1, classes}).scatter_(2, chosen, 1);
    if (progress) progress({"subsample kernel", std::min(begin + step, count), count});
    return model.jacobian_in_runs(rows_between(groups, begin, begin + chosen.size(0)),
                                  one_hot.to(model.options()), begin);
  };

  const at::Tensor kernel = at::zeros({count, count}, model.options().dtype(at::kDouble));
  for (std::int64_t top = 0; top < count; top += step) {
    const Jacobian rows = tile(top);
    for (std::int64_t left = 0; left <= top; left += step) {  // eigh reads the lower triangle.
      const at::Tensor part = tangent_kernel(rows, left == top ? rows : tile(left));
      kernel.slice(0, top, top + step)
          .slice(1, left, left + step)
          .copy_(part.squeeze(3).squeeze(1));
    }
  }
  require_finite(kernel, "the kernel");
  const auto [values, vectors] = at::linalg_eigh(kernel);
  const double rounding = model.values().scalar_type() == at::kDouble ? 1e-13 : 1e-6;
  const auto rank = values.gt(rounding * values[-1]).sum().item<std::int64_t>();
  if (rank == 0)
    throw InputError("The network's outputs do not depend on its weights at these rows.");
  const std::int64_t kept = count - std::min(rank, options.num_directions);
  const at::Tensor weights = (vectors.slice(1, kept) * values.slice(0, kept).rsqrt()).flip(1);
  at::Tensor directions = at::zeros({weights.size(1), model.size()}, kernel.options());
  for (std::int64_t top = 0; top < count; top += step) {
    const at::Tensor own = weights.slice(0, top, top + step).unsqueeze(1).to(model.options());
    directions.add_(combine_rows(tile(top), own));
  }
  // Dividing by small eigenvalues magnifies rounding, which one more orthonormalisation removes.
  const at::Tensor overlap = cholesky(directions.mm(directions.t()), "the directions' overlap");
  return at::linalg_solve_triangular(overlap, directions, false).to(model.options()).contiguous();
}

}  // namespace

Ella::Ella(Network network, Task task, EllaOptions options)
    : Posterior(std::move(task)),
      network_(with_two_logits(std::move(network), this->task())),
      options_(options) {
  check(options_);
  if (options.prior_precision) set_hyperparameters({*options.prior_precision});
  if (options.sigma_noise) set_sigma_noise(*options.sigma_noise);
}

Ella::Ella(Network network, const Archive& archive)
    : Posterior(archive, "ella"),
      network_(with_two_logits(std::move(network), task())),
      options_{.subsample_size = archive.integer("subsample_size"),
               .num_directions = archive.integer("n_eigenvalues"),
               .seed = static_cast<std::uint64_t>(archive.integer("seed"))},
      linearisation_(std::make_shared<Linearisation>(network_, archive)) {
  check(options_);
  set_hyperparameters({archive.number("prior_precision"), archive.number("sigma_noise")});
  const at::TensorOptions working = linearisation_->options();
  directions_ = archive.tensor("directions", {-1, linearisation_->size()}).to(working);
  curvature_ = archive.tensor("curvature", {directions_.size(0), directions_.size(0)})
                   .to(working.dtype(at::kDouble));
  if (archive.flag("chose_precision")) options_.prior_precision.reset();
  if (archive.flag("chose_noise")) options_.sigma_noise.reset();
  if (!archive.tensors.contains("noise_ratios")) return;
  noise_ratios_ =
      archive.tensor("noise_ratios", {linearisation_->num_outputs()}).to(at::kCPU, at::kDouble);
  require_positive(noise_ratios_.min().item<double>(), "The saved fit's noise");
  by_output_ = archive.tensor("by_output.curvature", curvature_.sizes()).to(curvature_.options());
}

void Ella::store(Archive& archive) const {
  linearisation_->store(archive);
  archive.set_integer("subsample_size", options_.subsample_size);
  archive.set_integer("n_eigenvalues", options_.num_directions);
  archive.set_integer("seed", options_.seed);
  archive.set_number("prior_precision", prior_precision_);
  archive.set_number("sigma_noise", sigma_noise_);
  archive.set_integer("chose_precision", !options_.prior_precision);
  archive.set_integer("chose_noise", !options_.sigma_noise);
  if (noise_ratios_.defined()) {
    archive.tensors["noise_ratios"] = noise_ratios_;
    archive.tensors["by_output.curvature"] = by_output_;
  }
  archive.tensors["directions"] = directions_;
  archive.tensors["curvature"] = curvature_;
}

EllaHistory Ella::fit(const Batches& data, const EllaFitOptions& options) {
  require_positive(options.validation_steps, "val_steps");
  require_positive(options.weight_decay.value_or(1), "weight_decay");
  if (options.balanced && task().likelihood != Likelihood::classification) {
    throw InputError("balanced is for classification.");
  }
  const c10::NoGradGuard guard;
  const Inputs example = first_batch(data).inputs;
  const auto model =
      std::make_shared<Linearisation>(snapshot(network_), trainable_parameters(network_), example);
  // Before a pass counts the rows, all batches but the last are taken to be like the first.
  const std::int64_t expected = example.rows() * std::max<std::int64_t>(1, data.count - 1);
  refuse_if_too_large(*model, options_,
                      std::min(options_.subsample_size, expected * model->num_outputs()));
  const Unset unset{.noise = !options_.sigma_noise, .prior = !options_.prior_precision};
  const Unseen unseen = checked_as_if_unseen(model->network(), data, task(), unset, options_.seed);
  const Residuals& residuals = unseen.residuals;
  const auto [groups, total] =
      draw_rows(data, options_.subsample_size, options_.seed, options.balanced);
  const std::int64_t count = std::min(options_.subsample_size, total * model->num_outputs());
  refuse_if_too_large(*model, options_, count);
  const at::Tensor directions =
      leading_directions(*model, groups, count, options_, options.progress);

  // Validation predicts from this object as the fit goes on.
  Ella before = *this;
  try {
    linearisation_ = model;
    directions_ = directions;
    set_per_token(residuals.per_token());
    if (task().likelihood == Likelihood::regression && !options_.sigma_noise) {
      sigma_noise_ = noise_level(residuals.mean_square().sqrt());
      noise_ratios_ = noise_ratios(residuals.mean_square().cpu());
    }
    if (!options_.prior_precision) {  // The evidence's, where the data determine every direction.
      const auto squares = model->values().square().sum(at::kDouble).item<double>();
      prior_precision_ = squares > 0 ? directions.size(0) / squares : 1;
    }
    EllaHistory history = accumulate(data, options);
    if (!options_.prior_precision) {
      check_precision_on(relative_grid_model(), unseen.data, residuals.rows(), options_.seed);
    }
    return history;
  } catch (...) {
    *this = std::move(before);
    throw;
  }
}

EllaHistory Ella::accumulate(const Batches& data, const EllaFitOptions& options) {
  const Likelihood likelihood = task().likelihood;
  const std::int64_t count = directions_.size(0);
  const at::Tensor zeros = at::zeros({count, count}, directions_.options().dtype(at::kDouble));
  using Sums = std::pair<at::Tensor, at::Tensor>;  // As `curvature_` and `by_output_`.
  Sums sums{zeros, zeros};
  std::int64_t rows = 0;
  EllaHistory history;
  const auto adopt = [&](const Sums& found, std::int64_t seen) {
    std::tie(curvature_, by_output_) = found;
    if (options.weight_decay) set_hyperparameters({*options.weight_decay * seen});
  };
  const auto improves = [&] {
    const Sums best{curvature_, by_output_};
    adopt(sums, rows);
    std::vector<double>& scores = history.validation_nll;
    if (options.validation) {
      scores.push_back(negative_log_likelihood(*this, *options.validation, Link::mc,
                                               {.count = 512, .seed = options_.seed}));
      if (options.after_validation) options.after_validation();
    }
    if (scores.size() > 1 && !(scores.back() < scores[scores.size() - 2])) {
      adopt(best, history.rows);
      return false;
    }
    history.rows = rows;
    return true;
  };
  struct Stop {};

  const auto length = [&](const Inputs& like) { return rows_at_once(like, Covariance::diagonal); };
  const auto gram = [](const at::Tensor& features) {
    return features.flatten(0, 1).t().mm(features.flatten(0, 1));
  };
  const auto aim = [&](const at::Tensor& outputs) {
    return Loss{likelihood}.hessian_root(outputs);
  };
  const auto add = [&](const Batch& batch) {
    for (const Batch& part : split(batch, length(batch.inputs))) {
      const at::Tensor mask = label_mask(part.targets, likelihood);
      if (mask.defined() && !mask.any().item<bool>()) continue;
      const at::Tensor features =
          times(linearisation_->jacobian(part.inputs, {.aim = aim, .mask = mask}), directions_)
              .to(at::kDouble);
      sums.first = sums.first + gram(features);
      if (!noise_ratios_.defined()) continue;
      sums.second = sums.second + gram(features / noise_ratios_.to(features.device()).unsqueeze(1));
    }
    rows += batch.inputs.rows();
  };
  std::int64_t batches = 0;
  const auto add_and_validate = [&](const Batch& batch) {
    add(batch);
    ++batches;
    if ((batches == 1 || batches % options.validation_steps == 0) && !improves()) throw Stop();
  };
  try {
    if (options.validation) {
      for_each_batch(data, add_and_validate, "curvature", options.progress);
    } else {
      for_each_run(data, length, add, "curvature", options.progress);
    }
    history.stopped_early = rows != history.rows && !improves();
  } catch (const Stop&) {
    history.stopped_early = true;
  }
  require_finite(curvature_, "the curvature");
  return history;
}

void Ella::set_sigma_noise(double sigma) {
  require_positive(sigma, "sigma_noise");
  if (sigma != 1 && task().likelihood != Likelihood::regression) {
    throw InputError("sigma_noise is for regression. Leave it at 1.");
  }
  options_.sigma_noise = sigma_noise_ = sigma;
  noise_ratios_.reset();
}

void Ella::set_hyperparameters(const Hyperparameters& values) {
  require_positive(values.prior_precision, "prior_precision");
  if (values.sigma_noise) set_sigma_noise(*values.sigma_noise);
  options_.prior_precision = prior_precision_ = values.prior_precision;
}

GridModel Ella::grid_model() const {
  const auto features = [this](const Inputs& inputs, const JacobianOptions& options) {
    const Jacobian jacobian = linearisation_->jacobian(inputs, options);
    return Jacobian{jacobian.outputs, {}, {{times(jacobian, directions_)}}};
  };
  return {
      .posterior = *this,
      .linearisation = *linearisation_,
      .rows_at_once = [this](const Inputs& like) { return rows_at_once(like, Covariance::full); },
      .jacobian = features,
      .covariance = [this](const Jacobian& rows,
                           Covariance form) { return covariance(rows.blocks[0].slopes, form); }};
}

GridModel Ella::relative_grid_model() {
  GridModel model = grid_model();
  model.set = [this, start = prior_precision_](const Hyperparameters& candidate) {
    prior_precision_ = start * candidate.prior_precision;
    sigma_noise_ = candidate.sigma_noise.value_or(sigma_noise_);
  };
  return model;
}

void Ella::choose_on(const Batches& validation, const OnProgress& progress) {
  require_fitted();
  Ella trial = *this;
  search_unset(trial.relative_grid_model(), validation, !options_.prior_precision,
               !options_.sigma_noise, progress);
  *this = std::move(trial);
}

std::vector<double> Ella::tune_on(const Batches& validation, const GridSearch& options) {
  require_fitted();
  Ella trial = *this;
  GridModel model = trial.grid_model();
  model.set = [&](const Hyperparameters& values) {
    trial = *this;
    trial.set_hyperparameters(values);
  };
  std::vector<double> scores = search_grid(model, validation, options);
  *this = std::move(trial);
  return scores;
}

at::Tensor Ella::covariance(const at::Tensor& features, Covariance form) const {
  const at::Tensor identity = at::eye(curvature_.size(0), curvature_.options());
  const at::Tensor& curvature = noise_ratios_.defined() ? by_output_ : curvature_;
  const at::Tensor factor =
      cholesky(curvature / (sigma_noise_ * sigma_noise_) + prior_precision_ * identity,
               "the posterior precision");
  const at::Tensor whitener = at::linalg_solve_triangular(factor, identity, false);
  return covariance_of(features.matmul(whitener.t().to(features.scalar_type())), form);
}

Gaussian Ella::compute_latent(const Inputs& inputs, Covariance form) const {
  const Jacobian jacobian = linearisation_->jacobian(inputs);
  return {jacobian.outputs, covariance(times(jacobian, directions_), form)};
}

at::Tensor Ella::compute_probabilities(const Inputs& inputs, Link link,
                                       const DrawOptions& draws) const {
  if (link != Link::centred_probit) return Posterior::compute_probabilities(inputs, link, draws);
  return centred_probabilities(grid_model(), inputs);
}

std::int64_t Ella::rows_at_once(const Inputs& inputs, Covariance form) const {
  const std::int64_t classes = linearisation_->num_outputs();
  return linearisation_->rows_at_once(
      inputs, classes,
      classes * (directions_.size(0) + (form == Covariance::diagonal ? 0.0 : classes)));
}

at::Tensor Ella::noise_variances() const { return noise_variances_of(sigma_noise_, noise_ratios_); }

Link Ella::usual_link() const {
  return options_.prior_precision ? Link::probit : Link::centred_probit;
}

const at::Tensor& Ella::directions() const {
  require_fitted();
  return directions_;
}

}  // namespace posterity::posthoc
