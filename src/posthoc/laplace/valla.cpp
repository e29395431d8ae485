#include "posterity/posthoc/valla.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>

#include "posthoc/checks.h"
#include "posthoc/laplace/linearisation.h"
#include "posthoc/optimism.h"
#include "posthoc/passes.h"
#include "posthoc/residuals.h"
#include "posthoc/running.h"
#include "posthoc/sparse/inducing.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// A step holds the Jacobians of a batch and of the inducing points, and the latter's graph.
void refuse_if_too_large(const Linearisation& model, std::int64_t batch_rows, std::int64_t points) {
  const std::int64_t classes = model.num_outputs();
  const double numbers =
      2 * batch_rows * model.num_tokens() * (model.held_per_row(classes) + 4.0 * classes * points) +
      3 * points * model.num_tokens() * model.work_per_row(1);
  require_memory(
      8 * numbers, model.options().device(),
      fmt::format("VaLLA with {} inducing points and batches of {} rows", points, batch_rows),
      "Lower either, or freeze some layers.");
}

Batches in_network_units(const Batches& data, const Task& task) {
  if (task.likelihood != Likelihood::regression) return data;
  return with_targets(data,
                      [task](const at::Tensor& y) { return posthoc::in_network_units(y, task); });
}

}  // namespace

Valla::Valla(Network network, Task task, const VallaOptions& options)
    : SparseGp(std::move(task), options.sparse),
      network_(with_two_logits(std::move(network), this->task())),
      initial_precision_(options.prior_precision) {
  require_positive(initial_precision_.value_or(1), "prior_precision");
}

Valla::Valla(Network network, const Archive& archive)
    : SparseGp(archive, "valla", working_options(network).device()),
      network_(with_two_logits(std::move(network), task())),
      initial_precision_(archive.number_if_any("initial_prior_precision")),
      linearisation_(std::make_shared<Linearisation>(network_, archive)),
      log_precision_(archive.tensor("log_prior_precision", {})
                         .to(linearisation_->options().dtype(at::kDouble))) {
  check_stored_classes(inducing(), linearisation_->num_outputs());
}

void Valla::store(Archive& archive) const {
  SparseGp::store(archive);
  linearisation_->store(archive);
  archive.set_number("initial_prior_precision", initial_precision_);
  archive.tensors["log_prior_precision"] = log_precision_;
}

Unset Valla::unset() const {
  return {.noise = !sparse_options().noise_variance, .prior = !initial_precision_};
}

Batches Valla::start_from(const Batches& data) {
  const c10::NoGradGuard guard;
  const Likelihood likelihood = task().likelihood;
  const Inputs example = first_batch(data).inputs;
  auto model =
      std::make_shared<Linearisation>(snapshot(network_), trainable_parameters(network_), example);
  const std::optional<Inducing>& given = sparse_options().inducing;
  refuse_if_too_large(*model, example.rows(),
                      given ? given->locations.rows() : sparse_options().num_inducing);
  const Unseen unseen =
      checked_as_if_unseen(model->network(), data, task(), unset(), sparse_options().seed);
  const Residuals& residuals = unseen.residuals;
  // The points are one tensor, so they come from the rows of the commonest shape.
  Batch candidates = std::ranges::max(
      inducing_candidates(data, example.x[0].numel(), likelihood, sparse_options()), {},
      [](const Batch& group) { return group.inputs.rows(); });
  if (likelihood == Likelihood::regression || residuals.per_token() ||
      label_mask(candidates.targets, likelihood).defined()) {
    candidates.targets.reset();
  }
  start(place_inducing(candidates, run(model->network(), example.slice(0, 1)), sparse_options()),
        residuals, {.chooses_scale = !initial_precision_});
  log_precision_ = at::scalar_tensor(std::log(initial_precision_.value_or(1)),
                                     model->options().dtype(at::kDouble));
  linearisation_ = std::move(model);
  if (initial_precision_) return unseen.data;
  constexpr double logit_variance = 25;  // Wide enough to undo any confident logit.
  set_prior_variance(candidates.inputs, likelihood == Likelihood::regression
                                            ? signal_variance(residuals)
                                            : at::scalar_tensor(logit_variance));
  return unseen.data;
}

void Valla::scale_kernel(double factor) { log_precision_.detach().sub_(std::log(factor)); }

SparseHistory Valla::fit(const Batches& data, const SparseFitOptions& options) {
  Valla before = *this;
  try {
    Batches own = data;
    if (!options.resume || !fitted()) {
      Valla fresh = *this;  // Half a start would be no fit at all, whatever ended it.
      own = fresh.start_from(data);
      // Validation rows measure the errors that training rows only suggest.
      if (fresh.chooses_scale()) {
        fresh.shrink_until_harmless(
            options.validation ? in_network_units(*options.validation, task()) : own);
      }
      *this = std::move(fresh);
    } else if (unset().matters(task())) {
      own = checked_as_if_unseen(linearisation_->network(), data, task(), unset(),
                                 sparse_options().seed)
                .data;
    }
    return train(own, options, Validation::stopping);
  } catch (const InputError&) {
    *this = std::move(before);
    throw;
  }
}

KernelTerms Valla::kernel(const Inputs& inputs, Covariance form) const {
  const auto& [locations, classes] = inducing();
  const Linearisation& model = *linearisation_;
  const at::Tensor one_hot = at::zeros({classes.numel(), 1, model.num_outputs()}, model.options())
                                 .scatter_(2, classes.view({-1, 1, 1}), 1);
  const auto aim = [&](const at::Tensor&) { return Directions{one_hot}; };
  const bool moving = c10::GradMode::is_enabled() && locations.x.requires_grad();
  // In float64, since the covariance is a small difference of these terms.
  const Jacobian at_points =
      (moving ? model.jacobian(locations, {.aim = aim, .differentiable = true, .first_token = 0})
              : model.jacobian_in_runs({locations}, one_hot))
          .to(at::kDouble);
  const Jacobian rows = model.jacobian_in_runs({inputs});
  const Jacobian at_rows = rows.to(at::kDouble);
  const at::Tensor variance = log_precision_.neg().exp();
  return {rows.outputs, variance * covariance_of(at_rows, form),
          variance * tangent_kernel(at_rows, at_points).squeeze(3),
          variance * tangent_kernel(at_points, at_points).squeeze(3).squeeze(1)};
}

// The inducing points are differentiated again for each run, so runs are kept long.
std::int64_t Valla::rows_at_once(const Inputs& inputs, Covariance form) const {
  const std::int64_t classes = linearisation_->num_outputs();
  const double own =
      classes * (4 * inducing().classes.numel() + (form == Covariance::diagonal ? 0 : classes));
  const double tokens =
      linearisation_->num_tokens() > 1 ? linearisation_->relative_work(inputs) : 1;
  return std::clamp(0x1p25 / (tokens * (linearisation_->held_per_row(classes) + own)), 1.0, 2048.0);
}

double Valla::prior_precision() const {
  if (!fitted() && initial_precision_) return *initial_precision_;
  require_fitted();
  return std::exp(log_precision_.item<double>());
}

}  // namespace posterity::posthoc
