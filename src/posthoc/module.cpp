// A C++ module keeps its tensors in members that nothing can reach by name. So the exchange happens
// in libtorch's dispatcher, under the one key that it leaves free for a mode above autograd.
#include "posterity/posthoc/module.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/ScopeExit.h>

#include <unordered_map>

namespace posterity::posthoc {
namespace {

constexpr c10::DispatchKey mode_key = c10::DispatchKey::TESTING_ONLY_GenericMode;

using Replacements = std::unordered_map<const c10::TensorImpl*, at::Tensor>;
thread_local const Replacements* replacements = nullptr;

void replace(c10::IValue& argument) {
  if (argument.isTensor()) {
    const auto found = replacements->find(argument.toTensor().unsafeGetTensorImpl());
    if (found != replacements->end()) argument = found->second;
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

void call_with_replacements(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::size_t count = op.schema().arguments().size();
  for (auto argument = stack->end() - count; replacements != nullptr && argument != stack->end();
       ++argument) {
    replace(*argument);
  }
  const c10::impl::ExcludeDispatchKeyGuard guard(mode_key);
  op.callBoxed(stack);
}

}  // namespace

Network network_from(const NamedTensors& parameters, const NamedTensors& buffers,
                     std::function<at::Tensor(const Inputs&, Mode)> forward) {
  static const auto registration = c10::Dispatcher::singleton().registerFallback(
      mode_key, c10::KernelFunction::makeFromBoxedFunction<call_with_replacements>(), "posterity");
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
  network.forward = [own = network.weights, forward = std::move(forward)](
                        const Inputs& inputs, const Weights& weights, Mode mode) {
    Replacements given;
    for (const auto member : {&Weights::parameters, &Weights::buffers}) {
      for (std::size_t i = 0; i < (own.*member).size(); ++i) {
        given[(own.*member)[i].unsafeGetTensorImpl()] = (weights.*member).at(i);
      }
    }
    const auto restore = c10::make_scope_exit(
        [outer = std::exchange(replacements, &given)] { replacements = outer; });
    const c10::impl::IncludeDispatchKeyGuard guard(mode_key);
    return forward(inputs, mode);
  };
  return network;
}

}  // namespace posterity::posthoc
