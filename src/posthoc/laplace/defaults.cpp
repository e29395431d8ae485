// What Laplace chooses where the user has set no prior precision or noise.
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cmath>

#include "posthoc/adam.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/laplace/grid.h"
#include "posthoc/optimism.h"

namespace posterity::posthoc {
namespace {

/// Whether the curvature is the model's own, so that the evidence counts its parameters truly.
/// Other structures leave out correlations, and count far too many.
bool is_exact(const LaplaceOptions& options) {
  return options.curvature == CurvatureKind::ggn &&
         (options.structure == Structure::full ||
          (options.structure == Structure::kron && options.subset == WeightSubset::last_layer));
}

}  // namespace

at::Tensor Laplace::typical_precision(PriorStructure structure) const {
  const at::Tensor squares = (fit_->mean - prior_mean_.to(fit_->mean.device())).square();
  std::vector<at::Tensor> means{squares.mean()};
  if (structure == PriorStructure::layerwise) {
    means.clear();
    std::int64_t end = 0;
    for (const BlockShape& shape : fit_->model.shapes()) {
      means.push_back(
          squares.narrow(0, std::exchange(end, end + shape.size()), shape.size()).mean());
    }
  }
  const at::Tensor found = at::stack(means);
  return found.where(found > 0, 1).reciprocal();
}

// With g effective parameters, the evidence is level where lambda |weights|^2 = g, and where
// sigma^2 is the sum of squared errors over their number less g.
double Laplace::approach_best_evidence(bool move_precision, bool move_noise) {
  constexpr int most_steps = 30;
  constexpr double settled = 0.01;
  const Fitted& fitted = active();
  const at::Tensor offset = fit_->mean - prior_mean_.to(fit_->mean.device());
  const double values = 1.0 * fitted.rows * num_outputs() / options_.temperature;
  double effective = 0;
  for (int step = 0; step < most_steps; ++step) {
    Prior prior =
        fit_->prior(prior_precision_, at::scalar_tensor(sigma_noise_, at::kDouble), *this);
    const at::Tensor precision = prior.precision;
    const at::Tensor counts = fitted.curvature->effective_parameters(prior);
    effective = counts.sum().item<double>();
    at::Tensor growth = counts.new_ones({1});
    if (move_precision) {
      const c10::AutoGradMode gradients_on(true);
      prior.precision = precision.detach().requires_grad_();
      const at::Tensor scatter =
          precision * gradients(fitted.curvature->scatter(prior, offset), {prior.precision})[0];
      growth = (counts / scatter).where((counts > 0) & (scatter > 0), 1).clamp(1e-3, 1e3);
    }
    double sigma = sigma_noise_;
    if (move_noise && fitted.loss > 0) {
      // A structure may count more parameters than there are values. More noise lowers the count.
      const double free = std::max(values - effective, values / 10);
      sigma = std::sqrt(2 * fitted.loss / options_.temperature / free);
    }
    const double change =
        std::max(growth.log().abs().max().item<double>(), std::abs(std::log(sigma / sigma_noise_)));
    adopt(precision * growth, sigma);
    if (change < settled) break;
  }
  return effective;
}

void Laplace::choose_unset(const Unseen& unseen, const LaplaceFitOptions& options) {
  const auto& [data, residuals, optimism] = unseen;
  const bool regression = task().likelihood == Likelihood::regression;
  const bool chooses_noise = regression && !noise_is_set_;
  const bool chooses_precision = !precision_is_set_;
  if (!chooses_noise && !chooses_precision) return;
  const double values = 1.0 * num_rows() * num_outputs();
  double error = sigma_noise_;
  if (chooses_noise) {
    // The loss has the rows of earlier fits too, and for `gp` only the chosen rows.
    const bool all_rows = num_rows() > residuals.rows() && active().loss > 0;
    error = all_rows ? std::sqrt(2 * active().loss / values + optimism)
                     : noise_level(residuals.mean_square().sqrt());
  }
  // In regression the last layer carries the units of y, so each tensor needs a prior of its own.
  const bool layerwise =
      regression && options_.subset == WeightSubset::all && options_.structure != Structure::gp;
  adopt(chooses_precision
            ? typical_precision(layerwise ? PriorStructure::layerwise : PriorStructure::scalar)
            : prior_precision_,
        error);

  // The evidence is trusted alone where it leaves most of the values to measure the noise by.
  bool trusted = regression && is_exact(options_);
  if (trusted) {
    const double share = approach_best_evidence(chooses_precision, chooses_noise) / values;
    // It knows nothing of what the other weights have overfitted.
    const double expected = sigma_noise_ * sigma_noise_ * (1 + share);
    trusted = share < 0.5 && (optimism == 0 || error * error <= slight_growth * expected);
  }
  if (!trusted) {
    adopt(prior_precision_, error);
    // The Hessian has no evidence until the prior has made it positive definite.
    if (chooses_precision && options_.curvature != CurvatureKind::hessian) {
      approach_best_evidence(true, false);
    }
  }

  GridModel model =
      grid_model(regression && options.validation ? Covariance::full : Covariance::diagonal);
  at::Tensor start = prior_precision_;
  model.set = [&](const Hyperparameters& candidate) {
    adopt(start * candidate.prior_precision, candidate.sigma_noise.value_or(sigma_noise_));
  };
  if (chooses_precision && !trusted)
    check_precision_on(model, data, residuals.rows(), options_.seed);
  if (!options.validation) return;
  start = prior_precision_;
  search_unset(model, *options.validation, chooses_precision, chooses_noise, options.progress);
}

}  // namespace posterity::posthoc
