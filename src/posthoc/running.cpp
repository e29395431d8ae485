#include "posthoc/running.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/poll.h"

namespace posterity::posthoc {
namespace {

/// Undefined for a function without weights, which takes its inputs as they are.
at::Tensor first_real_parameter(const Weights& weights) {
  for (const at::Tensor& parameter : weights.parameters) {
    if (parameter.is_floating_point()) return parameter;
  }
  return {};
}

at::ScalarType widened(at::ScalarType type) { return type == at::kDouble ? type : at::kFloat; }

std::string fingerprint(const Network& network) {
  std::uint64_t hash = 0;
  for (const auto* tensors : {&network.weights.parameters, &network.weights.buffers}) {
    for (const at::Tensor& tensor : *tensors) hash = scramble(hash + hash_of(tensor));
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace

Network snapshot(const Network& network) {
  Network copy = network;
  for (std::size_t i = 0; i < copy.weights.parameters.size(); ++i) {
    at::Tensor& parameter = copy.weights.parameters[i];
    require_finite(parameter, fmt::format("the parameter \"{}\"", copy.parameter_names.at(i)));
    parameter = parameter.detach().clone().set_requires_grad(parameter.requires_grad());
  }
  for (std::size_t i = 0; i < copy.weights.buffers.size(); ++i) {
    at::Tensor& buffer = copy.weights.buffers[i];
    // A mask may hold infinities.
    if (buffer.isnan().any().item<bool>()) {
      throw InputError(fmt::format("Found NaN in the buffer \"{}\".", copy.buffer_names.at(i)));
    }
    buffer = buffer.detach().clone();
  }
  return copy;
}

at::TensorOptions working_options(const Network& network) {
  const at::Tensor parameter = first_real_parameter(network.weights);
  if (!parameter.defined()) return at::kDouble;
  return at::TensorOptions(parameter.device()).dtype(widened(parameter.scalar_type()));
}

at::Tensor run(const Network& network, const Inputs& inputs, const Weights& weights, Mode mode) {
  ScopedPoll::poll();
  check_inputs(inputs);
  const at::Tensor like = first_real_parameter(weights);
  // A copy, since a network may start with an operation in place.
  const Inputs moved = inputs.map([&](const at::Tensor& tensor) {
    const at::Tensor& place = like.defined() ? like : tensor;
    const at::ScalarType type = (tensor.is_floating_point() ? place : tensor).scalar_type();
    return tensor.to(place.device(), type, /*non_blocking=*/false, /*copy=*/true);
  });
  at::Tensor outputs = network.forward(moved, weights, mode);
  if (outputs.dim() == 1) outputs = outputs.unsqueeze(1);
  if (outputs.dim() == 0 && inputs.rows() == 1) outputs = outputs.view({1, 1});
  if (outputs.dim() != 2 || outputs.size(0) != inputs.rows() || outputs.size(1) == 0) {
    throw InputError(
        fmt::format("The network turned {} rows into outputs of shape ({}). Expected ({}, C).",
                    inputs.rows(), fmt::join(outputs.sizes(), ", "), inputs.rows()));
  }
  require_finite(outputs, "the network's outputs");
  return outputs.to(widened(outputs.scalar_type()));
}

at::Tensor run(const Network& network, const Inputs& inputs) {
  return run(network, inputs, network.weights);
}

void store_fingerprint(Archive& archive, const Network& network) {
  archive.texts["weights"] = fingerprint(network);
}

Network matching_snapshot(const Archive& archive, const Network& network) {
  Network copy = snapshot(network);
  if (archive.text("weights") != fingerprint(copy)) {
    throw InputError(
        "The saved fit belongs to a network with other weights. Load the weights it was fitted "
        "with, in the same precision, or fit again.");
  }
  return copy;
}

at::Generator generator_from(std::uint64_t seed) {
  // The engine reads only the low half of a seed.
  return at::detail::createCPUGenerator(scramble(seed));
}

at::Tensor standard_normal(at::IntArrayRef shape, const at::Generator& generator,
                           const at::TensorOptions& options) {
  return at::randn(shape, generator, options.device(at::kCPU)).to(options.device());
}

}  // namespace posterity::posthoc
