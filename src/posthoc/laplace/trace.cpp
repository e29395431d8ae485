#include "posthoc/laplace/trace.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/einsum.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>

#include <algorithm>

#include "posthoc/adam.h"

namespace posterity::posthoc {
namespace {

bool channels_last(const LayerCall& call) {
  return call.kind == LayerKind::dense || call.kind == LayerKind::layer_norm;
}

/// A layer's input or output as items by channels by positions.
at::Tensor as_items(const at::Tensor& tensor, const LayerCall& call) {
  if (!channels_last(call)) return tensor.reshape({tensor.size(0), tensor.size(1), -1});
  const at::Tensor& scale = call.weight.defined() ? call.weight : call.bias;
  return tensor.reshape({-1, call.kind == LayerKind::dense ? tensor.size(-1) : scale.numel(), 1});
}

/// B by channels by T: the items of one row count as further positions.
at::Tensor by_rows(const at::Tensor& items, std::int64_t rows, RowOrder order) {
  const at::Tensor split = order == RowOrder::first
                               ? items.unflatten(0, {rows, -1})
                               : items.unflatten(0, {-1, rows}).transpose(0, 1);
  return split.transpose(1, 2).flatten(2);
}

/// What a convolution's kernel sees at each position: items by (channels and offsets) by positions.
at::Tensor patches(const LayerCall& call) {
  const std::int64_t dimensions = call.input.dim() - 2;
  // One value stands for all dimensions.
  const auto of = [](const std::vector<std::int64_t>& values, std::int64_t d) {
    return values[values.size() == 1 ? 0 : d];
  };
  const ConvolutionShape& shape = call.convolution;
  std::vector<std::int64_t> padding;
  for (std::int64_t d = dimensions; d-- > 0;)
    padding.insert(padding.end(), 2, of(shape.padding, d));
  at::Tensor windows = at::constant_pad_nd(call.input, padding);
  std::vector<std::int64_t> order{0, 1};
  for (std::int64_t d = 0; d < dimensions; ++d) {
    const std::int64_t span = (call.weight.size(2 + d) - 1) * of(shape.dilation, d) + 1;
    windows =
        windows.unfold(2 + d, span, of(shape.stride, d)).slice(-1, 0, span, of(shape.dilation, d));
    order.insert(order.begin() + 2 + d, 2 + dimensions + d);
    order.push_back(2 + d);
  }
  return windows.permute(order).flatten(2 + dimensions).flatten(1, 1 + dimensions);
}

Role role_in(const LayerCall& call, bool weight) {
  if (call.kind != LayerKind::dense && call.kind != LayerKind::convolution) return Role::other;
  if (!weight) return Role::bias;
  return call.convolution.groups == 1 ? Role::weight : Role::other;
}

}  // namespace

Trace::Trace(const Network& network, const Inputs& inputs, bool differentiable)
    : differentiable_(differentiable) {
  const auto watch = [&](const LayerCall& call) {
    largest_layer_ = std::max(largest_layer_, call.output.numel());
    if (!(call.weight_index && call.weight.requires_grad()) &&
        !(call.bias_index && call.bias.requires_grad())) {
      return;
    }
    // The output itself will not do, since an operation in place may overwrite it.
    const at::Tensor marker = call.output.new_zeros({}).expand_as(call.output).detach();
    call.output.add_(marker.requires_grad_());
    uses_.push_back({call, marker, call.output._version()});
  };
  outputs_ = run_tapped(network, inputs, network.weights, Mode::evaluation, watch);
}

bool Trace::gives_outputs(const Use& use) const {
  const LayerCall& call = use.call;
  const auto shares_a_parameter = [&](const Use& other) {
    return &other != &use && ((call.weight_index && other.call.weight_index == call.weight_index) ||
                              (call.bias_index && other.call.bias_index == call.bias_index));
  };
  return call.kind == LayerKind::dense && call.output.is_same(outputs_) &&
         outputs_._version() == use.version && std::ranges::none_of(uses_, shares_a_parameter);
}

void Trace::differentiate(const Jacobian& aimed) {
  std::vector<Use*> inner;
  std::vector<at::Tensor> markers;
  for (Use& use : uses_) {
    if (gives_outputs(use)) continue;
    inner.push_back(&use);
    markers.push_back(use.marker);
  }
  if (inner.empty()) return;
  for (const at::Tensor& direction : aimed.direction_matrix().unbind(1)) {
    const std::vector<at::Tensor> slopes = gradients(outputs_, markers,
                                                     {.cotangent = direction.contiguous(),
                                                      .keep_graph = true,
                                                      .differentiable = differentiable_});
    for (std::size_t i = 0; i < inner.size(); ++i) inner[i]->slopes.push_back(slopes[i]);
  }
}

Role Trace::role(std::size_t parameter) const {
  for (const Use& use : uses_) {
    if (use.call.weight_index == parameter) return role_in(use.call, true);
    if (use.call.bias_index == parameter) return role_in(use.call, false);
  }
  return Role::other;
}

std::optional<Block> Trace::block_of(Use& use, bool weight, RowOrder order) const {
  const LayerCall& call = use.call;
  const std::int64_t rows = outputs_.size(0);
  const auto arranged = [&](const at::Tensor& items) {
    return by_rows(differentiable_ ? items : items.detach(), rows, order).to(outputs_.dtype());
  };
  if (gives_outputs(use))
    return Block{{}, weight ? arranged(call.input.unsqueeze(2)) : at::Tensor()};
  if (call.output.numel() == 0 || as_items(use.marker, call).size(0) % rows != 0) return {};
  if (weight &&
      (call.convolution.transposed || (call.kind == LayerKind::dense && call.weight.dim() != 2))) {
    return {};
  }
  at::Tensor& slopes = use.by_rows[static_cast<std::size_t>(order)];
  if (!slopes.defined()) {
    std::vector<at::Tensor> each;
    each.reserve(use.slopes.size());
    for (const at::Tensor& slope : use.slopes) each.push_back(arranged(as_items(slope, call)));
    slopes = each.size() == 1 ? each[0].unsqueeze(1) : at::stack(each, 1);
    if (slopes.size(3) == 1) slopes = slopes.squeeze(3);
  }
  const at::Tensor wide = slopes.dim() == 4 ? slopes : slopes.unsqueeze(3);
  if (!weight) return Block{role_in(call, weight) == Role::bias ? slopes : wide.sum(3)};
  if (call.normalised) {
    return Block{(wide * arranged(as_items(call.normalised(), call)).unsqueeze(1)).sum(3)};
  }
  const at::Tensor inputs =
      arranged(call.kind == LayerKind::dense ? as_items(call.input, call) : patches(call));
  const std::int64_t groups = call.convolution.groups;
  if (groups == 1) return Block{slopes, inputs};
  return Block{at::einsum("bkgot,bgit->bkgoi",
                          {wide.unflatten(2, {groups, -1}), inputs.unflatten(1, {groups, -1})})
                   .flatten(2)};
}

std::optional<Block> Trace::block(std::size_t parameter, RowOrder order) {
  const c10::AutoGradMode mode(differentiable_);
  std::vector<Block> found;
  for (Use& use : uses_) {
    const bool weight = use.call.weight_index == parameter;
    if (!weight && use.call.bias_index != parameter) continue;
    const std::optional<Block> own = block_of(use, weight, order);
    if (!own || role_in(use.call, weight) != role(parameter)) return {};
    found.push_back(*own);
  }
  if (found.empty()) return {};
  Block block = found[0];
  if (found.size() > 1) {  // Each further use of a layer adds positions.
    std::vector<at::Tensor> slopes;
    std::vector<at::Tensor> inputs;
    for (const Block& own : found) {
      slopes.push_back(own.has_positions() ? own.slopes : own.slopes.unsqueeze(3));
      if (own.inputs.defined()) inputs.push_back(own.inputs);
    }
    block = {at::cat(slopes, 3), inputs.empty() ? at::Tensor() : at::cat(inputs, 2)};
    if (role(parameter) == Role::other) block = without_positions(block);
  }
  if (block.inputs.defined() && !block.has_positions()) block.inputs = block.inputs.squeeze(2);
  return block;
}

}  // namespace posterity::posthoc
