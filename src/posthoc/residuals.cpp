#include "posthoc/residuals.h"

#include <ATen/ops/full.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// With fewer rows, a resemblance may be chance.
constexpr std::int64_t rows_for_evidence = 30;

bool somewhere(const at::Tensor& holds) { return holds.any().item<bool>(); }

}  // namespace

void Residuals::add(const Inputs& inputs, const at::Tensor& outputs, const at::Tensor& targets) {
  const std::vector<std::int64_t> shape = inputs.x.sizes().slice(1).vec();
  one_shape_ = one_shape_ && (rows_ == 0 || shape == shape_);
  shape_ = shape;
  per_token_ = per_token_ || outputs.size(0) > inputs.rows();
  const auto [mask, fs, ys] = labelled(outputs.detach().to(at::kDouble), targets, task_.likelihood);
  if (fs.size(0) == 0) return;
  rows_ += fs.size(0);
  if (task_.likelihood == Likelihood::regression) {
    const at::Tensor sums =
        at::stack({ys, fs, ys * ys, fs * fs, fs * ys, (fs - ys).square()}).sum(1);
    if (sums_.defined() && sums_.sizes() != sums.sizes()) {
      throw InputError("The network's number of outputs changes from batch to batch.");
    }
    sums_ = sums_.defined() ? sums_ + sums : sums;
    return;
  }
  constexpr double rounding = 0.01;  // Of a softmax in bfloat16.
  cross_entropy_ += summed_loss(fs, ys, task_.likelihood).item<double>();
  sums_to_one_ = sums_to_one_ && !somewhere(fs < 0) && !somewhere((fs.sum(1) - 1).abs() > rounding);
  one_logit_ = one_logit_ && fs.size(1) == 2 && !somewhere(fs.select(1, 0) != 0);
  lowest_ = std::min(lowest_, fs.select(1, -1).min().item<double>());
  highest_ = std::max(highest_, fs.select(1, -1).max().item<double>());
}

at::Tensor Residuals::mean_square() const {
  constexpr double resolution = 1e-7;  // Of float32, relative to the targets.
  const at::Tensor found = mean(rr).maximum(mean(yy) * (resolution * resolution));
  return found.where(found > 0, 1);
}

at::Tensor Residuals::target_variance() const {
  return (mean(yy) - mean(y).square()).maximum(mean_square());
}

at::Tensor Residuals::mean_nll() const {
  if (task_.likelihood == Likelihood::regression) return mean_square().log() / 2;
  return at::scalar_tensor(cross_entropy_ / static_cast<double>(rows_), at::kDouble);
}

at::Tensor Residuals::error_with(const at::Tensor& scale, const at::Tensor& shift) const {
  return mean(ff) + scale.square() * mean(yy) + shift.square() - 2 * scale * mean(fy) +
         2 * shift * (scale * mean(y) - mean(f));
}

bool Residuals::mended_by(const at::Tensor& scale, const at::Tensor& shift) const {
  const at::Tensor variance = mean(yy) - mean(y).square();
  // Errors as shares of the targets' variance. Outputs that are far too small explain almost none.
  const at::Tensor now = mean(rr) / variance;
  const at::Tensor then = error_with(scale, shift) / (variance * scale.square());
  constexpr double useless = 0.5;
  constexpr double gain = 2;
  return somewhere((variance > 0) & (now > useless) & (then < 1) & (now > gain * then));
}

void Residuals::refuse_probabilities() const {
  if (sums_to_one_ && highest_ > lowest_ && !one_logit_) {
    throw InputError(
        "The network's outputs are probabilities, and logits are needed. Leave out the softmax at "
        "its end.");
  }
  // A logit that stays within [0, 1] would favour the second class in every row.
  if (one_logit_ && rows_ >= rows_for_evidence && lowest_ >= 0 && lowest_ < 0.25 &&
      highest_ > 0.75 && highest_ <= 1) {
    throw InputError(
        "The network's output is a probability, and a logit is needed. Leave out the sigmoid at "
        "its end.");
  }
}

void Residuals::refuse_slips(bool sets_noise) const {
  if (rows_ == 0)
    throw InputError(fmt::format("Every label is {}, and so ignored.", ignored_label));
  if (task_.likelihood == Likelihood::classification) return refuse_probabilities();
  const at::Tensor shift = per_output(task_.y_mean, sums_, "y_mean");
  const at::Tensor scale = per_output(task_.y_std, sums_, "y_std");
  if (rows_ < rows_for_evidence) return;
  if (mended_by(1 / scale, -shift / scale)) {
    throw InputError(
        "The training targets are in the units of y, and the network's outputs are not. With "
        "y_mean and y_std, fit to (y - y_mean) / y_std.");
  }
  const at::Tensor variance = mean(yy) - mean(y).square();
  const at::Tensor spread = variance.clamp_min(0).sqrt() / scale;
  constexpr double apart = 3;  // From standardised targets, which have mean 0 and deviation 1.
  const at::Tensor telling = (scale.log().abs() > std::log(apart)) | (shift.abs() > apart * scale);
  if (somewhere(telling & (spread > 0.7) & (spread < 1.4) &
                ((mean(y) - shift).abs() < scale / 2))) {
    throw InputError(
        "The training targets have the mean y_mean and the deviation y_std, so they are not "
        "standardised. Fit to (y - y_mean) / y_std or, if the network gives y itself, leave both "
        "out.");
  }
  // The best line from outputs to targets, which a change of units would be.
  const at::Tensor covariance = mean(fy) - mean(f) * mean(y);
  const at::Tensor explained = covariance.square() / (variance * (mean(ff) - mean(f).square()));
  const at::Tensor now = mean(rr) / variance;
  constexpr double far_worse = 0.8;  // Of the variance is left, where a line leaves under a fifth.
  const bool follows = !somewhere(covariance <= 0);
  if (sets_noise && follows && somewhere((explained > far_worse) & (now > far_worse))) {
    throw InputError(
        Diagnostic("target_units",
                   "The network's outputs follow the training targets, but in other units.")
            .advise("Give {} and {} as the network was trained with them. In a library, fit to (y "
                    "- y_mean) / y_std.",
                    {{"y_mean"}, {"y_std"}}));
  }
}

void Residuals::refuse_validation_slips() const {
  if (task_.likelihood == Likelihood::classification || rows_ < rows_for_evidence) return;
  if (!mended_by(per_output(task_.y_std, sums_, "y_std"),
                 per_output(task_.y_mean, sums_, "y_mean"))) {
    return;
  }
  throw InputError(
      "The validation targets are standardised. With y_mean and y_std, only the training targets "
      "are: give these in the units of y.");
}

Residuals residuals_of(const std::function<at::Tensor(const Inputs&)>& outputs, const Batches& data,
                       const Task& task, bool of_y) {
  constexpr std::int64_t rows_at_once = 128;
  const c10::NoGradGuard guard;
  Residuals residuals(task);
  for_each_batch(data, [&](const Batch& whole) {
    for (const Batch& batch : split(whole, rows_at_once)) {
      const at::Tensor found = outputs(batch.inputs);
      at::Tensor targets = batch.targets;
      if (of_y && task.likelihood == Likelihood::regression) {
        targets = in_network_units(checked_targets(targets, found.to(at::kDouble), task.likelihood),
                                   task);
      }
      residuals.add(batch.inputs, found, targets);
    }
  });
  if (of_y) residuals.refuse_validation_slips();
  return residuals;
}

Residuals residuals_of(const Network& network, const Batches& data, const Task& task, bool of_y) {
  return residuals_of([&](const Inputs& inputs) { return run(network, inputs); }, data, task, of_y);
}

at::Tensor noise_ratios(const at::Tensor& variances) {
  if (!somewhere(variances != variances.flatten()[0])) return {};
  return (variances / variances.mean()).sqrt();
}

at::Tensor checked_noise_ratios(const at::Tensor& sigma, const std::optional<at::Tensor>& fitted) {
  const at::Tensor values = sigma.detach().to(at::kCPU, at::kDouble).flatten();
  if (values.numel() == 0) throw InputError("sigma_noise has no values.");
  require_finite(values, "sigma_noise");
  require_positive(values.min().item<double>(), "sigma_noise");
  at::Tensor ratios = noise_ratios(values.square());
  if (!ratios.defined() || !fitted) return ratios;
  constexpr double rounding = 1e-5;  // Of values that were read back in float32.
  if (fitted->defined() && fitted->sizes() == ratios.sizes() &&
      ratios.allclose(*fitted, rounding, 0)) {
    return *fitted;
  }
  throw InputError(
      "The curvature depends on the ratios of the outputs' noises. Give a sigma_noise for each "
      "output before the fit, or one for all at any time.");
}

double noise_level(const at::Tensor& sigma) {
  return sigma.detach().to(at::kDouble).square().mean().sqrt().item<double>();
}

at::Tensor noise_variances_of(double level, const at::Tensor& ratios) {
  return ratios.defined() ? (ratios * level).square() : at::full({1}, level * level, at::kDouble);
}

}  // namespace posterity::posthoc
