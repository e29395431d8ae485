#include "train/parameters.h"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>
#include <torch/csrc/autograd/autograd.h>

#include <cmath>

#include "base/context.h"

namespace posterity {

at::Tensor borrow(const float* values, at::IntArrayRef shape) {
  return at::from_blob(const_cast<float*>(values), shape, at::TensorOptions(at::kFloat));
}

ParameterSource Parameters::creator(Random random) {
  return [this, random](const std::string& name, const std::vector<std::int64_t>& shape) {
    // Seeded by name, since compilers differ in the order in which they construct layers.
    Random stream = random;
    for (const char letter : name) stream = stream.split(static_cast<unsigned char>(letter));
    Tensor& tensor = values_[name];
    tensor = {shape,
              std::vector<float>(c10::multiply_integers(shape), name.ends_with(".gain") ? 1 : 0)};
    if (name.ends_with(".frequencies")) {
      for (float& value : tensor.values) value = static_cast<float>(stream.normal() / 4);
    } else if (name.ends_with(".weight") && !name.ends_with("exit.weight")) {
      const double bound = (name.ends_with("head.weight") ? 0.1 : 1.4) / std::sqrt(shape[0]);
      for (float& value : tensor.values) value = static_cast<float>(stream.uniform(-bound, bound));
    }
    leaves_[name] = borrow(tensor.values.data(), shape).to(compute_.device).set_requires_grad(true);
    return tensor.values.data();
  };
}

const Tensors& Parameters::values() const {
  if (compute_.device.is_cpu()) return values_;
  for (const auto& [name, leaf] : leaves_) {
    borrow(values_.at(name).values.data(), leaf.sizes()).copy_(leaf.detach());
  }
  return values_;
}

void Parameters::load(const Tensors& tensors) {
  const ParameterSource stored = stored_parameters(tensors);
  for (const auto& [name, leaf] : leaves_) {
    leaf.detach().copy_(borrow(stored(name, leaf.sizes().vec()), leaf.sizes()));
  }
}

double Parameters::add_gradient(Index parts, int threads,
                                const std::function<at::Tensor(Index)>& loss) const {
  std::vector<at::Tensor> inputs;
  inputs.reserve(leaves_.size());
  for (const auto& [name, leaf] : leaves_) inputs.push_back(leaf);
  std::vector<std::vector<at::Tensor>> gradients(parts);
  std::vector<at::Tensor> losses(parts);
  parallel_for(parts, compute_.device.is_cpu() ? threads : 1, [&](Index p) {
    at::init_num_threads();  // Else a new thread lets its first products use every core.
    const c10::AutoGradMode recording(true);
    const at::Tensor value = loss(p);
    gradients[p] = torch::autograd::grad({value}, inputs, {}, /*retain_graph=*/false,
                                         /*create_graph=*/false, /*allow_unused=*/true);
    losses[p] = value.detach();
  });
  double total = 0;
  for (Index p = 0; p < parts; ++p) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (gradients[p][i].defined()) inputs[i].grad().add_(gradients[p][i]);
    }
    total += losses[p].item<double>();
  }
  return total;
}

Index Parameters::part_size(Index sets, int threads) const {
  constexpr Index least = 4;  // Below this, libtorch's cost for each call outweighs the work.
  return compute_.device.is_cpu() ? std::max((sets + threads - 1) / threads, least) : sets;
}

at::Tensor Parameters::upload(const Floats& values, at::IntArrayRef shape) const {
  return borrow(values.data(), shape)
      .to(compute_.device, at::kFloat, /*non_blocking=*/false, /*copy=*/true);
}

}  // namespace posterity
