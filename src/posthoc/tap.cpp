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
#include <ATen/ops/rms_norm.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include <exception>
#include <unordered_map>

#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

using Arguments = c10::ArrayRef<const c10::IValue>;

/// An operator, with the places of a layer's tensors among its arguments.
struct Operator {
  std::string_view name;
  LayerKind kind;
  std::size_t input, weight;
  std::optional<std::size_t> bias = std::nullopt;
};

constexpr std::array<Operator, 11> operators{{
    {"aten::linear", LayerKind::dense, 0, 1, 2},
    {"aten::addmm", LayerKind::dense, 1, 2, 0},
    {"aten::matmul", LayerKind::dense, 0, 1},
    {"aten::mm", LayerKind::dense, 0, 1},
    {"aten::convolution", LayerKind::convolution, 0, 1, 2},
    {"aten::batch_norm", LayerKind::batch_norm, 0, 1, 2},
    {"aten::layer_norm", LayerKind::layer_norm, 0, 2, 3},
    {"aten::group_norm", LayerKind::group_norm, 0, 2, 3},
    {"aten::rms_norm", LayerKind::scale, 0, 2},
    {"aten::mul", LayerKind::scale, 0, 1},
    {"aten::embedding", LayerKind::embedding, 1, 0},
}};

at::Tensor tensor_in(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : at::Tensor();
}

/// Whether a general operator is being used as a layer.
bool is_layer(const LayerCall& call, std::string_view name, Arguments given) {
  if (!call.input.defined()) return false;
  if (name == "aten::embedding") return !given[3].toBool();  // Else rows share their gradients.
  if (name == "aten::mul") {
    return call.weight.dim() == 1 && call.input.dim() > 1 &&
           call.input.size(-1) == call.weight.numel();
  }
  if (call.kind != LayerKind::dense || name == "aten::linear") return true;
  if (!call.weight_index || call.weight.dim() != 2 || call.input.dim() < 2) return false;
  const std::int64_t outputs = call.weight.size(call.transposed ? 1 : 0);
  return name != "aten::addmm" || (call.bias.dim() == 1 && call.bias.numel() == outputs &&
                                   given[3].toScalar().equal(1) && given[4].toScalar().equal(1));
}

void read_settings(LayerCall& call, std::string_view name, Arguments given) {
  at::Tensor input = call.input;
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
    case LayerKind::scale:
      call.normalised = [=] { return input; };
      if (name == "aten::mul") break;
      call.normalised = [=, shape = call.weight.sizes().vec(),
                         epsilon = given[3].toOptional<double>()] {
        return at::rms_norm(input, shape, {}, epsilon);
      };
      break;
    case LayerKind::embedding:
      call.padding = given[2].toInt();
      break;
  }
}

/// Listens on this thread while it lives. The callbacks are plain functions, and libtorch drops
/// what they throw, so they reach it through `current` and leave their failure in it.
class Tap {
 public:
  Tap(const Weights& weights, const LayerHook& hook)
      : parameters_(weights.parameters), hook_(hook), outer_(current) {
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

  /// The parameter of which `matrix` is the transposed view, if any.
  [[nodiscard]] std::optional<std::size_t> transposed_in(const at::Tensor& matrix) const {
    const auto found = std::ranges::find_if(parameters_, [&](const at::Tensor& parameter) {
      return parameter.dim() == 2 && matrix.is_alias_of(parameter) &&
             matrix.storage_offset() == parameter.storage_offset() &&
             std::ranges::equal(matrix.sizes(), std::array{parameter.size(1), parameter.size(0)}) &&
             std::ranges::equal(matrix.strides(),
                                std::array{parameter.stride(1), parameter.stride(0)});
    });
    if (found == parameters_.end()) return std::nullopt;
    return found - parameters_.begin();
  }

  static std::unique_ptr<at::ObserverContext> before(const at::RecordFunction& event) {
    if (current == nullptr || current->in_layer_ || current->failure_) return nullptr;
    const auto* known = std::ranges::find(operators, event.name(), &Operator::name);
    if (known == operators.end()) return nullptr;
    // A boxed call shows the whole stack, with its own arguments last.
    const Arguments given = event.inputs().slice(event.inputs().size() - event.num_inputs());
    auto pending = std::make_unique<Pending>();
    LayerCall& call = pending->call;
    call.kind = known->kind;
    call.differentiated = c10::GradMode::is_enabled();
    call.input = tensor_in(given[known->input]);
    call.weight = tensor_in(given[known->weight]);
    if (known->bias) call.bias = tensor_in(given[*known->bias]);
    if (known->name == "aten::mul" && current->index_of(call.input)) {
      std::swap(call.input, call.weight);
    }
    call.weight_index = current->index_of(call.weight);
    call.bias_index = current->index_of(call.bias);
    if (!call.weight_index && !call.bias_index) return nullptr;
    call.transposed = call.kind == LayerKind::dense && known->name != "aten::linear";
    if (call.transposed && !call.weight_index) {  // addmm(bias, x, weight.t())
      call.weight_index = current->transposed_in(call.weight);
      if (call.weight_index) call.weight = current->parameters_[*call.weight_index];
      call.transposed = false;
    }
    if (!is_layer(call, known->name, given)) return nullptr;
    read_settings(call, known->name, given);
    current->in_layer_ = true;
    return pending;
  }

  static void after(const at::RecordFunction& event, at::ObserverContext* context) {
    if (context == nullptr) return;
    const auto leave = c10::make_scope_exit([tap = current] { tap->in_layer_ = false; });
    if (event.outputs().empty() || std::uncaught_exceptions() > 0) return;
    LayerCall& call = static_cast<Pending*>(context)->call;
    try {
      call.output = event.outputs().back().toTensor();
      current->hook_(call);
    } catch (...) {
      current->failure_ = std::current_exception();
    }
  }

  static inline thread_local Tap* current = nullptr;

  const std::vector<at::Tensor>& parameters_;
  const LayerHook& hook_;
  Tap* outer_;
  std::unordered_map<const c10::TensorImpl*, std::size_t> indices_;
  at::CallbackHandle handle_ = 0;
  bool in_layer_ = false;  ///< The operators that make up a layer, or its hook, are no layers.
  std::exception_ptr failure_;
};

}  // namespace

at::Tensor LayerCall::apply(const at::Tensor& other_input, const at::Tensor& other_weight) const {
  if (kind == LayerKind::dense) {
    return at::linear(other_input, transposed ? other_weight.t() : other_weight);
  }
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

at::Tensor input_by_row(const at::Tensor& input, const at::Tensor& output,
                        const at::Tensor& outputs) {
  const std::int64_t rows = outputs.size(0);
  if (!input.defined() || input.numel() / input.size(-1) % rows != 0) return {};
  const at::Tensor tokens = input.reshape({rows, -1, input.size(-1)});
  if (tokens.size(1) == 1) return tokens.squeeze(1);
  const std::int64_t width = output.size(-1);
  if (width > outputs.size(1)) return {};
  const at::Tensor each = output.detach().reshape({rows, -1, width}).to(outputs.scalar_type());
  const at::Tensor wanted = outputs.detach().slice(1, -width);  // One logit is the second of two.
  const auto [gaps, picked] = each.sub(wanted.unsqueeze(1)).abs().amax(2).min(1);
  if (!gaps.any().item<bool>()) {
    return tokens.take_along_dim(picked.view({rows, 1, 1}), 1).squeeze(1);
  }
  constexpr double rounding = 1e-4;
  return each.mean(1).allclose(wanted, rounding, rounding) ? tokens.mean(1) : at::Tensor();
}

LayerCall last_layer(const Network& network, const Inputs& inputs,
                     const std::optional<std::string>& name) {
  const c10::AutoGradMode unfused(true);
  std::optional<LayerCall> last;
  const auto keep = [&](const LayerCall& call) {
    const std::optional<std::size_t>& weight = call.weight_index;
    if (call.kind != LayerKind::dense) return;
    if (!name || (weight && network.parameter_names[*weight] == *name + ".weight")) last = call;
  };
  Weights fixed = network.weights;
  for (at::Tensor& parameter : fixed.parameters) parameter = parameter.detach();
  std::ignore = run_tapped(network, inputs, fixed, Mode::evaluation, keep);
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
