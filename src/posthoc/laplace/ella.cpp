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
#include "posthoc/passes.h"
#include "posthoc/running.h"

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

/// The leading right singular vectors of `count` rows of the Jacobian, by way of their kernel.
at::Tensor leading_directions(const Linearisation& model, const Inputs& points, std::int64_t count,
                              const EllaOptions& options, const OnProgress& progress) {
  const std::int64_t classes = model.num_outputs();
  const at::Tensor numbers = at::arange(count);
  const at::Tensor point = numbers.remainder(points.rows());
  const at::Tensor first =
      at::randint(classes, {points.rows()}, generator_from(options.seed), at::kLong);
  const at::Tensor output =
      (first.index_select(0, point) + numbers.floor_divide(points.rows())) % classes;
  const std::int64_t step = std::max(1.0, tile_size / model.held_per_row(1));
  const auto tile = [&](std::int64_t begin) {
    const at::Tensor chosen = output.slice(0, begin, begin + step).view({-1, 1, 1});
    const at::Tensor one_hot = at::zeros({chosen.size(0), 1, classes}).scatter_(2, chosen, 1);
    const Inputs inputs = points.map([&](const at::Tensor& tensor) {
      return tensor.index_select(0, point.slice(0, begin, begin + step).to(tensor.device()));
    });
    if (progress) progress({"subsample kernel", std::min(begin + step, count), count});
    return model.jacobian_in_runs(inputs, one_hot.to(model.options()));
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
    : Posterior(std::move(task)), network_(std::move(network)), options_(options) {
  check(options_);
  set_hyperparameters({options.prior_precision, options.sigma_noise});
}

Ella::Ella(Network network, const Archive& archive)
    : Posterior(archive, "ella"),
      network_(std::move(network)),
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
}

void Ella::store(Archive& archive) const {
  linearisation_->store(archive);
  archive.set_integer("subsample_size", options_.subsample_size);
  archive.set_integer("n_eigenvalues", options_.num_directions);
  archive.set_integer("seed", options_.seed);
  archive.set_number("prior_precision", options_.prior_precision);
  archive.set_number("sigma_noise", options_.sigma_noise);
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
      std::make_shared<Linearisation>(network_, trainable_parameters(network_), example);
  // Before a pass counts the rows, all batches but the last are taken to be like the first.
  const std::int64_t expected = example.rows() * std::max<std::int64_t>(1, data.count - 1);
  refuse_if_too_large(*model, options_,
                      std::min(options_.subsample_size, expected * model->num_outputs()));
  const auto [chosen, total] =
      draw_rows(data, options_.subsample_size, options_.seed, options.balanced);
  const std::int64_t count = std::min(options_.subsample_size, total * model->num_outputs());
  refuse_if_too_large(*model, options_, count);
  const at::Tensor directions =
      leading_directions(*model, chosen.inputs, count, options_, options.progress);

  // Validation predicts from this object as the fit goes on.
  Ella before = *this;
  try {
    linearisation_ = model;
    directions_ = directions;
    return accumulate(data, options);
  } catch (...) {
    *this = std::move(before);
    throw;
  }
}

EllaHistory Ella::accumulate(const Batches& data, const EllaFitOptions& options) {
  const Likelihood likelihood = task().likelihood;
  const std::int64_t count = directions_.size(0);
  at::Tensor sum = at::zeros({count, count}, directions_.options().dtype(at::kDouble));
  std::int64_t rows = 0;
  EllaHistory history;
  const auto adopt = [&](const at::Tensor& curvature, std::int64_t seen) {
    curvature_ = curvature;
    if (options.weight_decay) options_.prior_precision = *options.weight_decay * seen;
  };
  const auto improves = [&] {
    const at::Tensor best = curvature_;
    adopt(sum, rows);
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

  const std::int64_t step = rows_at_once(Covariance::diagonal);
  const auto add = [&](const Batch& batch) {
    for (std::int64_t begin = 0; begin < batch.inputs.rows(); begin += step) {
      const Batch part = slice(batch, begin, begin + step);
      const auto aim = [&](const at::Tensor& outputs) {
        std::ignore = checked_targets(part.targets, outputs, likelihood);
        return hessian_root(outputs, likelihood);
      };
      const at::Tensor features = times(linearisation_->jacobian(part.inputs, {aim}), directions_)
                                      .flatten(0, 1)
                                      .to(at::kDouble);
      sum = sum + features.t().mm(features);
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
      for_each_run(data, step, add, "curvature", options.progress);
    }
    history.stopped_early = rows != history.rows && !improves();
  } catch (const Stop&) {
    history.stopped_early = true;
  }
  require_finite(curvature_, "the curvature");
  return history;
}

void Ella::set_hyperparameters(const Hyperparameters& values) {
  const double sigma = values.sigma_noise.value_or(options_.sigma_noise);
  require_positive(values.prior_precision, "prior_precision");
  require_positive(sigma, "sigma_noise");
  if (sigma != 1 && task().likelihood != Likelihood::regression) {
    throw InputError("sigma_noise is for regression. Leave it at 1.");
  }
  options_.prior_precision = values.prior_precision;
  options_.sigma_noise = sigma;
}

std::vector<double> Ella::tune_on(const Batches& validation, const GridSearch& options) {
  require_fitted();
  Ella trial = *this;
  const auto features = [&](const Inputs& inputs) {
    const Jacobian jacobian = linearisation_->jacobian(inputs);
    return Jacobian{jacobian.outputs, {}, {{times(jacobian, directions_)}}};
  };
  const auto set = [&](const Hyperparameters& values) {
    trial.set_hyperparameters(
        {values.prior_precision, values.sigma_noise.value_or(options_.sigma_noise)});
  };
  const auto covariance = [&](const Jacobian& rows, Covariance form) {
    return trial.covariance(rows.blocks[0].slopes, form);
  };
  std::vector<double> scores = search_grid(
      {trial, rows_at_once(Covariance::full), features, set, covariance}, validation, options);
  options_ = trial.options_;
  return scores;
}

at::Tensor Ella::covariance(const at::Tensor& features, Covariance form) const {
  const at::Tensor identity = at::eye(curvature_.size(0), curvature_.options());
  const at::Tensor factor =
      cholesky(curvature_ / noise_variance() + options_.prior_precision * identity,
               "the posterior precision");
  const at::Tensor whitener = at::linalg_solve_triangular(factor, identity, false);
  return covariance_of(features.matmul(whitener.t().to(features.scalar_type())), form);
}

Gaussian Ella::compute_latent(const Inputs& inputs, Covariance form) const {
  const Jacobian jacobian = linearisation_->jacobian(inputs);
  return {jacobian.outputs, covariance(times(jacobian, directions_), form)};
}

std::int64_t Ella::rows_at_once(Covariance form) const {
  const std::int64_t classes = linearisation_->num_outputs();
  return linearisation_->rows_at_once(
      classes, classes * (directions_.size(0) + (form == Covariance::diagonal ? 0.0 : classes)));
}

double Ella::noise_variance() const { return options_.sigma_noise * options_.sigma_noise; }

const at::Tensor& Ella::directions() const {
  require_fitted();
  return directions_;
}

}  // namespace posterity::posthoc
