// libtorch's profiling callbacks see every operator with its arguments, whoever calls it. They
// work only with NDEBUG set as it was for libtorch, since RecordFunction's layout depends on it.
#ifndef NDEBUG
#define NDEBUG
#endif
#include "posthoc/tap.h"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <exception>
#include <unordered_map>

#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

using Arguments = c10::ArrayRef<const c10::IValue>;

struct Operator {
  std::string_view name;
  LayerKind kind;
  std::size_t weight;  ///< Its place among the arguments. The bias follows it.
};

constexpr std::array<Operator, 5> operators{{
    {"aten::linear", LayerKind::dense, 1},
    {"aten::convolution", LayerKind::convolution, 1},
    {"aten::batch_norm", LayerKind::batch_norm, 1},
    {"aten::layer_norm", LayerKind::layer_norm, 2},
    {"aten::group_norm", LayerKind::group_norm, 2},
}};

at::Tensor tensor_in(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : at::Tensor();
}

void read_settings(LayerCall& call, Arguments given) {
  const at::Tensor input = call.input;
  switch (call.kind) {
    case LayerKind::dense:
      break;
    case LayerKind::convolution:
      call.convolution = {given[3].toIntVector(), given[4].toIntVector(), given[5].toIntVector(),
                          given[7].toIntVector(), given[6].toBool(),      given[8].toInt()};
      break;
    case LayerKind::batch_norm: {
      const bool by_batch = given[5].toBool();
      call.normalised = [=, mean = by_batch ? at::Tensor() : tensor_in(given[3]),
                         variance = by_batch ? at::Tensor() : tensor_in(given[4]),
                         epsilon = given[7].toDouble()] {
        return at::batch_norm(input, {}, {}, mean, variance, by_batch, 0, epsilon, false);
      };
      break;
    }
    case LayerKind::layer_norm:
      call.normalised = [=, shape = given[1].toIntVector(), epsilon = given[4].toDouble()] {
        return at::layer_norm(input, shape, {}, {}, epsilon);
      };
      break;
    case LayerKind::group_norm:
      call.normalised = [=, groups = given[1].toInt(), epsilon = given[4].toDouble()] {
        return at::group_norm(input, groups, {}, {}, epsilon);
      };
      break;
  }
}

/// Listens on this thread while it lives. The callbacks are plain functions, and libtorch drops
/// what they throw, so they reach it through `current` and leave their failure in it.
class Tap {
 public:
  Tap(const Weights& weights, const LayerHook& hook) : hook_(hook), outer_(current) {
    for (std::size_t i = 0; i < weights.parameters.size(); ++i) {
      indices_[weights.parameters[i].unsafeGetTensorImpl()] = i;
    }
    current = this;
    if (outer_ != nullptr) return;
    handle_ = at::addThreadLocalCallback(at::RecordFunctionCallback(before, after)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({at::RecordScope::FUNCTION}));
  }
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap() {
    current = outer_;
    if (outer_ == nullptr) at::removeCallback(handle_);
  }

  void throw_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Pending : at::ObserverContext {
    LayerCall call;
  };

  [[nodiscard]] std::optional<std::size_t> index_of(const at::Tensor& tensor) const {
    const auto found = indices_.find(tensor.unsafeGetTensorImpl());
    return found == indices_.end() ? std::nullopt : std::optional(found->second);
  }

  static std::unique_ptr<at::ObserverContext> before(const at::RecordFunction& event) {
    if (current == nullptr || current->in_hook_ || current->failure_) return nullptr;
    const auto* known = std::ranges::find(operators, event.name(), &Operator::name);
    if (known == operators.end()) return nullptr;
    // A boxed call shows the whole stack, with its own arguments last.
    const Arguments given = event.inputs().slice(event.inputs().size() - event.num_inputs());
    auto pending = std::make_unique<Pending>();
    LayerCall& call = pending->call;
    call.kind = known->kind;
    call.input = tensor_in(given[0]);
    call.weight = tensor_in(given[known->weight]);
    call.bias = tensor_in(given[known->weight + 1]);
    call.weight_index = current->index_of(call.weight);
    call.bias_index = current->index_of(call.bias);
    if (!call.weight_index && !call.bias_index) return nullptr;
    read_settings(call, given);
    return pending;
  }

  static void after(const at::RecordFunction& event, at::ObserverContext* context) {
    if (context == nullptr || event.outputs().empty() || std::uncaught_exceptions() > 0) return;
    LayerCall& call = static_cast<Pending*>(context)->call;
    current->in_hook_ = true;
    try {
      call.output = event.outputs().back().toTensor();
      current->hook_(call);
    } catch (...) {
      current->failure_ = std::current_exception();
    }
    current->in_hook_ = false;
  }

  static inline thread_local Tap* current = nullptr;

  const LayerHook& hook_;
  Tap* outer_;
  std::unordered_map<const c10::TensorImpl*, std::size_t> indices_;
  at::CallbackHandle handle_ = 0;
  bool in_hook_ = false;
  std::exception_ptr failure_;
};

}  // namespace

at::Tensor LayerCall::apply(const at::Tensor& other_input, const at::Tensor& other_weight) const {
  if (kind == LayerKind::dense) return at::linear(other_input, other_weight);
  const ConvolutionShape& shape = convolution;
  return at::convolution(other_input, other_weight, {}, shape.stride, shape.padding, shape.dilation,
                         shape.transposed, shape.output_padding, shape.groups);
}

at::Tensor run_tapped(const Network& network, const Inputs& inputs, const Weights& weights,
                      Mode mode, const LayerHook& hook) {
  const Tap tap(weights, hook);
  at::Tensor outputs = run(network, inputs, weights, mode);
  tap.throw_failure();
  return outputs;
}

LayerCall last_layer(const Network& network, const Inputs& inputs,
                     const std::optional<std::string>& name) {
  const c10::NoGradGuard guard;
  std::optional<LayerCall> last;
  const auto keep = [&](const LayerCall& call) {
    const std::optional<std::size_t>& weight = call.weight_index;
    if (call.kind != LayerKind::dense) return;
    if (!name || (weight && network.parameter_names[*weight] == *name + ".weight")) last = call;
  };
  std::ignore = run_tapped(network, inputs, network.weights, Mode::evaluation, keep);
  if (last && !last->weight_index) {
    throw InputError(
        "The last dense layer's weight is computed, as by weight norm. Make it a plain parameter, "
        "or choose other weights.");
  }
  if (last) return *last;
  throw InputError(name ? fmt::format("The network ran no dense layer named \"{}\".", *name)
                        : "The network has no dense layer to take as its last.");
}

}  // namespace posterity::posthoc
