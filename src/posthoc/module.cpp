// A C++ module keeps its tensors in members that nothing can reach by name. So the exchange happens
// in libtorch's dispatcher, under the one key that it leaves free for a mode above autograd.
#include "posterity/posthoc/module.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/linear.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <mutex>
#include <span>
#include <unordered_map>

namespace posterity::posthoc {
namespace {

constexpr c10::DispatchKey mode_key = c10::DispatchKey::TESTING_ONLY_GenericMode;

/// One forward pass of a module under other weights.
class Pass {
 public:
  Pass(const Network& own, const Weights& weights) {
    for (const auto member : {&Weights::parameters, &Weights::buffers}) {
      for (std::size_t i = 0; i < (own.weights.*member).size(); ++i) {
        replacements_[(own.weights.*member)[i].unsafeGetTensorImpl()] = (weights.*member).at(i);
      }
    }
    for (std::size_t i = 0; i < own.parameter_names.size(); ++i) {
      const std::string& name = own.parameter_names[i];
      const at::Tensor& parameter = weights.parameters[i];
      if (parameter.dim() != 2) continue;
      at::Tensor& bias = biases_[parameter.unsafeGetTensorImpl()];
      if (!name.ends_with("weight")) continue;
      const auto& names = own.parameter_names;
      const auto found = std::ranges::find(names, name.substr(0, name.rfind("weight")) + "bias");
      if (found != names.end()) bias = weights.parameters[found - names.begin()];
    }
  }

  void call(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
    const std::size_t count = op.schema().arguments().size();
    const std::span given = std::span(stack).last(count);
    for (c10::IValue& argument : given) replace(argument);
    const std::string& name = op.schema().name();
    if (const at::Tensor result = as_dense_layer(name, given); result.defined()) {
      stack.resize(stack.size() - count);
      stack.emplace_back(result);
      return;
    }
    const bool transposes = name == "aten::t" && biases_.contains(impl_of(given[0]));
    if (transposes) layer_ = {.weight = given[0].toTensor()};
    op.callBoxed(stack);
    if (transposes) layer_.transposed = stack.back().toTensor();
  }

 private:
  static const c10::TensorImpl* impl_of(const c10::IValue& value) {
    return value.isTensor() ? value.unsafeToTensorImpl() : nullptr;
  }

  void replace(c10::IValue& argument) const {
    if (const auto found = replacements_.find(impl_of(argument)); found != replacements_.end()) {
      argument = found->second;
    } else if (argument.isList()) {
      const c10::List<c10::IValue> items = argument.toList().copy();
      for (std::size_t i = 0; i < items.size(); ++i) {
        c10::IValue item = items.get(i);
        replace(item);
        items.set(i, std::move(item));
      }
      argument = items;
    }
  }

  /// torch::nn::Linear never calls at::linear, by which the methods know a dense layer. It computes
  /// addmm(bias, x, weight.t()), or else x.matmul(weight.t()) and then += bias. This gives the
  /// result of such a step by at::linear, and nothing for any other.
  at::Tensor as_dense_layer(std::string_view name, std::span<const c10::IValue> given) {
    if (!layer_.transposed.defined()) return {};
    const auto is = [&](std::size_t place, const at::Tensor& tensor) {
      return impl_of(given[place]) == tensor.unsafeGetTensorImpl() && tensor.defined();
    };
    const auto is_one = [&](std::size_t place) { return given[place].toScalar().equal(1); };
    const at::Tensor& weight = layer_.weight;
    const at::Tensor& bias = biases_.at(weight.unsafeGetTensorImpl());
    // The counts tell these operators from their other overloads.
    if (name == "aten::addmm" && given.size() == 5 && is(2, layer_.transposed) && is_one(3) &&
        is_one(4) && given[0].toTensor().sizes() == weight.sizes().slice(0, 1)) {
      return at::linear(given[1].toTensor(), weight, given[0].toTensor());
    }
    if (name == "aten::matmul" && given.size() == 2 && is(1, layer_.transposed)) {
      const at::Tensor& input = given[0].toTensor();
      if (!bias.defined() || input.dim() == 2) return at::linear(input, weight);
      layer_.input = input;
      return layer_.product = input.matmul(layer_.transposed);
    }
    // Only as the very next step, so that nothing has read or changed the product or the input.
    const at::Tensor product = std::exchange(layer_.product, {});
    if (name == "aten::add_" && given.size() == 3 && is(0, product) && is(1, bias) && is_one(2) &&
        bias.sizes() == weight.sizes().slice(0, 1)) {
      return product.copy_(at::linear(layer_.input, weight, bias));
    }
    return {};
  }

  std::unordered_map<const c10::TensorImpl*, at::Tensor> replacements_;
  /// For each matrix among the parameters, the bias that is named like it, if any.
  std::unordered_map<const c10::TensorImpl*, at::Tensor> biases_;
  struct {
    at::Tensor weight, transposed, input, product;
  } layer_;  ///< The latest one whose weight was transposed.
};

thread_local Pass* current = nullptr;

void call_in_pass(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard guard(mode_key);
  if (current == nullptr) return op.callBoxed(stack);
  current->call(op, *stack);
}

}  // namespace

bool is_frozen(const std::vector<at::Tensor>& parameters) {
  return !parameters.empty() && std::ranges::none_of(parameters, &at::Tensor::requires_grad);
}

Network network_from(const NamedTensors& parameters, const NamedTensors& buffers,
                     std::function<at::Tensor(const Inputs&, Mode)> forward) {
  static const auto registration = c10::Dispatcher::singleton().registerFallback(
      mode_key, c10::KernelFunction::makeFromBoxedFunction<call_in_pass>(), "posterity");
  Network network;
  const auto take = [](const NamedTensors& named, std::vector<std::string>& names,
                       std::vector<at::Tensor>& tensors) {
    for (const auto& [name, tensor] : named) {
      const auto same = [&](const at::Tensor& other) { return other.is_same(tensor); };
      if (!tensor.defined() || std::ranges::any_of(tensors, same)) continue;
      names.push_back(name);
      tensors.push_back(tensor);
    }
  };
  take(parameters, network.parameter_names, network.weights.parameters);
  take(buffers, network.buffer_names, network.weights.buffers);
  // Passes take turns, since each may set the module's mode.
  network.forward = [own = network, forward = std::move(forward)](
                        const Inputs& inputs, const Weights& weights, Mode mode) {
    static std::recursive_mutex turn;
    const std::scoped_lock lock(turn);
    Pass pass(own, weights);
    const auto restore =
        c10::make_scope_exit([outer = std::exchange(current, &pass)] { current = outer; });
    const c10::impl::IncludeDispatchKeyGuard guard(mode_key);
    return forward(inputs, mode);
  };
  return network;
}

}  // namespace posterity::posthoc
