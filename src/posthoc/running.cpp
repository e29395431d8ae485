#include "posthoc/running.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/randn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <mutex>

#include "base/context.h"
#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"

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

/// A frozen parameter whose memory a snapshot shares with the caller.
struct Borrowed {
  std::size_t index;
  std::string name;
  at::Tensor tensor;
  std::int64_t version;
};

/// The switches of the attention kernels as they were, and how many guards hold them.
struct {
  std::mutex mutex;
  int guards = 0;
  std::array<bool, 4> before{};
} attention;

void choose_attention(const std::array<bool, 4>& allowed) {
  at::Context& context = at::globalContext();
  context.setSDPUseFlash(allowed[0]);
  context.setSDPUseMemEfficient(allowed[1]);
  context.setSDPUseCuDNN(allowed[2]);
  context.setSDPUseMath(allowed[3]);
}

}  // namespace

UnfusedAttention::UnfusedAttention() {
  const std::scoped_lock lock(attention.mutex);
  if (attention.guards++ > 0) return;
  const at::Context& context = at::globalContext();
  attention.before = {context.userEnabledFlashSDP(), context.userEnabledMemEfficientSDP(),
                      context.userEnabledCuDNNSDP(), context.userEnabledMathSDP()};
  choose_attention({false, false, false, true});
}

UnfusedAttention::~UnfusedAttention() {
  const std::scoped_lock lock(attention.mutex);
  if (--attention.guards == 0) choose_attention(attention.before);
}

Network snapshot(const Network& network) {
  Network copy = network;
  std::vector<Borrowed> borrowed;
  for (std::size_t i = 0; i < copy.weights.parameters.size(); ++i) {
    at::Tensor& parameter = copy.weights.parameters[i];
    require_finite(parameter, fmt::format("the parameter \"{}\"", copy.parameter_names.at(i)));
    // A tensor made in inference mode counts no changes, and autograd cannot keep it.
    if (parameter.requires_grad() || parameter.is_inference()) {
      parameter = parameter.detach().clone().set_requires_grad(parameter.requires_grad());
    } else {
      parameter = parameter.detach();
      borrowed.push_back({i, copy.parameter_names[i], parameter, parameter._version()});
    }
  }
  for (std::size_t i = 0; i < copy.weights.buffers.size(); ++i) {
    at::Tensor& buffer = copy.weights.buffers[i];
    // A mask may hold infinities.
    if (buffer.isnan().any().item<bool>()) {
      throw InputError(fmt::format("Found NaN in the buffer \"{}\".", copy.buffer_names.at(i)));
    }
    buffer = buffer.detach().clone();
  }
  if (borrowed.empty()) return copy;
  copy.forward = [borrowed = std::make_shared<std::vector<Borrowed>>(std::move(borrowed)),
                  own = network.forward](const Inputs& inputs, const Weights& weights, Mode mode) {
    for (const auto& [index, name, tensor, version] : *borrowed) {
      if (tensor._version() == version || !weights.parameters[index].is_alias_of(tensor)) continue;
      throw InputError(fmt::format(
          "The frozen parameter \"{}\" has been changed since the fit, which holds no copy of it. "
          "Fit again.",
          name));
    }
    return own(inputs, weights, mode);
  };
  return copy;
}

Network in_sequence(const Network& first, const Network& second) {
  const auto append = [](auto& to, const auto& more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  Network both = first;
  append(both.parameter_names, second.parameter_names);
  append(both.buffer_names, second.buffer_names);
  append(both.weights.parameters, second.weights.parameters);
  append(both.weights.buffers, second.weights.buffers);
  both.forward = [first, second](const Inputs& inputs, const Weights& weights, Mode mode) {
    const auto& [parameters, buffers] = weights;
    const auto parameter = parameters.begin() + std::ssize(first.weights.parameters);
    const auto buffer = buffers.begin() + std::ssize(first.weights.buffers);
    at::Tensor between =
        run(first, inputs, {{parameters.begin(), parameter}, {buffers.begin(), buffer}}, mode);
    if (between.size(0) != inputs.rows()) between = between.unflatten(0, {inputs.rows(), -1});
    const at::Tensor outputs =
        run(second, between, {{parameter, parameters.end()}, {buffer, buffers.end()}}, mode);
    return outputs.size(0) == inputs.rows() ? outputs : outputs.unflatten(0, {inputs.rows(), -1});
  };
  return both;
}

double count_of(const Network& network) {
  double count = 0;
  for (const at::Tensor& parameter : network.weights.parameters) count += parameter.numel();
  return count;
}

at::TensorOptions working_options(const Network& network) {
  const at::Tensor parameter = first_real_parameter(network.weights);
  if (!parameter.defined()) return at::kDouble;
  return at::TensorOptions(parameter.device()).dtype(widened(parameter.scalar_type()));
}

at::Tensor run(const Network& network, const Inputs& inputs, const Weights& weights, Mode mode) {
  Context::poll();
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
  if (outputs.dim() < 2 || outputs.size(0) != inputs.rows() || outputs.numel() == 0) {
    throw InputError(
        fmt::format("The network turned {0} rows into outputs of shape ({1}). Expected ({0}, C) or "
                    "({0}, T, C).",
                    inputs.rows(), fmt::join(outputs.sizes(), ", ")));
  }
  outputs = outputs.flatten(0, -2);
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
