#include "train/optimiser.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>

namespace posterity {
namespace {

/// Brings each matrix's singular values near one, by five steps of a Newton-Schulz iteration.
at::Tensor orthogonalise(const at::Tensor& matrices, at::ScalarType products) {
  const bool tall = matrices.size(1) > matrices.size(2);
  at::Tensor x = matrices.div(matrices.norm(2, {1, 2}, true).add(1e-12)).to(products);
  if (tall) x = x.mT().contiguous();
  for (int i = 0; i < 5; ++i) {
    const at::Tensor square = x.bmm(x.mT());
    x = x.baddbmm(square.baddbmm(square, square, -4.775, 2.0315), x, 3.4445);
  }
  return (tall ? x.mT() : x).to(at::kFloat).contiguous();
}

}  // namespace

Optimiser::Optimiser(const Recipe& recipe, const Parameters& parameters)
    : weight_decay_(recipe.weight_decay), compute_(parameters.compute()) {
  for (const auto& [name, leaf] : parameters.leaves()) {
    all_gradients_.push_back(leaf.mutable_grad() = at::zeros_like(leaf));
    if (recipe.muon && name.find(".block") != std::string::npos && name.ends_with(".weight") &&
        !name.ends_with(".reach.weight")) {
      Stack& stack = stacks_[leaf.sizes().vec()];
      stack.weights.push_back(leaf);
      stack.gradients.push_back(leaf.grad());
      continue;
    }
    weights_.push_back(leaf);
    gradients_.push_back(leaf.grad());
    first_.push_back(moments_["adam.first." + name] = at::zeros_like(leaf));
    second_.push_back(moments_["adam.second." + name] = at::zeros_like(leaf));
  }
  for (auto& [shape, stack] : stacks_) {
    stack.momentum = moments_[fmt::format("muon.{}x{}", shape[0], shape[1])] =
        at::stack(stack.gradients);
  }
}

// Nesterov momentum, orthogonalised, and scaled to the size of a typical AdamW step.
void Optimiser::move(const Stack& stack, double rate, double clip) const {
  const at::Tensor gradient = at::stack(stack.gradients).div_(clip);
  stack.momentum.mul_(0.95).add_(gradient);
  const at::Tensor direction =
      orthogonalise(gradient.add_(stack.momentum, 0.95), compute_.products);
  const auto longer = static_cast<double>(std::max(direction.size(1), direction.size(2)));
  at::_foreach_mul_(stack.weights, 1 - rate * weight_decay_);
  at::_foreach_add_(stack.weights, direction.unbind(), -rate * 0.2 * std::sqrt(longer));
}

bool Optimiser::step(std::int64_t number, double rate) {
  const c10::NoGradGuard guard;
  const double length = at::stack(at::_foreach_norm(all_gradients_)).norm().item<double>();
  if (std::isfinite(length)) {
    const double clip = std::max(length, 1.0);
    const auto scalar = at::TensorOptions(at::kFloat).device(compute_.device);
    const std::vector<at::Tensor> steps(weights_.size(), at::scalar_tensor(number, scalar));
    at::_fused_adamw_(weights_, gradients_, first_, second_, {}, steps, rate, 0.9, 0.99,
                      weight_decay_, 1e-8, /*amsgrad=*/false, /*maximize=*/false,
                      /*grad_scale=*/at::scalar_tensor(clip, scalar));
    for (const auto& [shape, stack] : stacks_) move(stack, rate, clip);
  }
  at::_foreach_zero_(all_gradients_);
  return std::isfinite(length);
}

void Optimiser::restart() {
  for (const auto& [name, moment] : moments_) moment.zero_();
}

void Optimiser::save(Tensors& tensors) const {
  for (const auto& [name, moment] : moments_) {
    const at::Tensor local = moment.cpu();
    const float* values = local.const_data_ptr<float>();
    tensors[name] = {local.sizes().vec(), {values, values + local.numel()}};
  }
}

void Optimiser::load(const Tensors& tensors) {
  const ParameterSource stored = stored_parameters(tensors);
  for (const auto& [name, moment] : moments_) {
    moment.copy_(borrow(stored(name, moment.sizes().vec()), moment.sizes()));
  }
}

}  // namespace posterity
