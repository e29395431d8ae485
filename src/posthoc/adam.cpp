#include "posthoc/adam.h"

#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <cmath>

#include "base/context.h"
#include "posterity/errors.h"

namespace posterity::posthoc {

std::vector<at::Tensor> gradients(const at::Tensor& output, const std::vector<at::Tensor>& leaves,
                                  const GradientOptions& options) {
  Context::poll();
  std::vector<at::Tensor> slopes(leaves.size());
  if (output.requires_grad() && !leaves.empty()) {
    slopes = torch::autograd::grad({output}, leaves, {options.cotangent},
                                   options.keep_graph || options.differentiable,
                                   options.differentiable, /*allow_unused=*/true);
  }
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (!slopes[i].defined()) slopes[i] = at::zeros_like(leaves[i]);
    if (slopes[i].is_sparse()) slopes[i] = slopes[i].to_dense();
  }
  return slopes;
}

Adam::Adam(std::vector<at::Tensor> leaves, std::vector<at::Tensor> units)
    : leaves_(std::move(leaves)), units_(std::move(units)) {
  units_.resize(leaves_.size());
  for (const at::Tensor& leaf : leaves_) {
    first_.push_back(at::zeros_like(leaf));
    second_.push_back(at::zeros_like(leaf));
  }
}

double Adam::minimise(const at::Tensor& loss, double rate) {
  const auto value = loss.item<double>();
  const std::vector<at::Tensor> slopes = gradients(loss, leaves_);
  double total = value;
  for (const at::Tensor& slope : slopes) total += slope.sum().item<double>();
  if (!std::isfinite(total)) {
    throw InputError(
        "The fit diverged: its loss or gradient is not finite. Try a lower learning rate, or "
        "standardise the data.");
  }
  step(slopes, rate);
  return value;
}

void Adam::step(const std::vector<at::Tensor>& slopes, double rate) {
  constexpr double beta1 = 0.9;
  constexpr double beta2 = 0.999;
  const c10::NoGradGuard guard;
  ++steps_;
  const double root = std::sqrt(1 - std::pow(beta2, steps_));
  const double length = rate * root / (1 - std::pow(beta1, steps_));
  for (std::size_t i = 0; i < leaves_.size(); ++i) {
    const at::Tensor& unit = units_[i];
    const at::Tensor slope = unit.defined() ? slopes[i].mul(unit) : slopes[i];
    first_[i].lerp_(slope, 1 - beta1);
    second_[i].mul_(beta2).addcmul_(slope, slope, 1 - beta2);
    leaves_[i].addcdiv_(unit.defined() ? first_[i].mul(unit) : first_[i],
                        second_[i].sqrt().add_(1e-8 * root), -length);
  }
}

}  // namespace posterity::posthoc
