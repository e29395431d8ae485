#include "posthoc/laplace/trace.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/einsum.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>

#include "posthoc/adam.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

bool channels_last(const LayerCall& call) {
  return call.kind != LayerKind::convolution && call.kind != LayerKind::batch_norm &&
         call.kind != LayerKind::group_norm;
}

/// A layer's input or output as items by channels by positions.
at::Tensor as_items(const at::Tensor& tensor, const LayerCall& call) {
  if (!channels_last(call)) return tensor.reshape({tensor.size(0), tensor.size(1), -1});
  const at::Tensor& scale = call.weight.defined() ? call.weight : call.bias;
  return tensor.reshape({-1, call.normalised ? scale.numel() : tensor.size(-1), 1});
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
  if (call.transposed) return Role::transposed_weight;
  return call.convolution.groups == 1 ? Role::weight : Role::other;
}

/// From B by K by D by T slopes. A token that comes again gives its slopes to its first place.
Block embedding_block(const at::Tensor& slopes, const at::Tensor& tokens, const LayerCall& call) {
  const at::Tensor same = tokens.unsqueeze(2) == tokens.unsqueeze(1);
  const at::Tensor first = same.tril(-1).any(2).logical_not() & (tokens != call.padding);
  const at::Tensor sums = (same & first.unsqueeze(2)).to(slopes.dtype()).unsqueeze(1);
  return {.slopes = sums.matmul(slopes.mT()).flatten(2),
          .tokens = tokens,
          .vocabulary = call.weight.size(0)};
}

/// The uses of one parameter in one kind of layer: each further one adds positions.
Block with_all_positions(const std::vector<Block>& uses) {
  std::vector<at::Tensor> slopes;
  std::vector<at::Tensor> inputs;
  for (const Block& own : uses) {
    slopes.push_back(own.has_positions() ? own.slopes : own.slopes.unsqueeze(3));
    if (!own.inputs.defined()) continue;
    inputs.push_back(own.has_positions() ? own.inputs : own.inputs.unsqueeze(2));
  }
  return {at::cat(slopes, 3), inputs.empty() ? at::Tensor() : at::cat(inputs, 2),
          uses[0].transposed};
}

/// Any uses, as of an embedding that is tied to the last layer.
Block summed(const std::vector<Block>& uses) {
  at::Tensor total;
  for (Block own : uses) {
    if (own.inputs.defined()) own = with_all_positions({own});
    const at::Tensor columns = without_positions(own).slopes;
    total = total.defined() ? total + columns : columns;
  }
  return {total};
}

}  // namespace

at::Tensor OutputRows::select(const at::Tensor& rows) const {
  return kept.defined() ? rows.index_select(0, kept) : rows;
}

at::Tensor OutputRows::spread(const at::Tensor& selected) const {
  if (!kept.defined()) return selected.unflatten(0, {examples, tokens});
  std::vector<std::int64_t> shape = selected.sizes().vec();
  shape[0] = examples * tokens;
  return selected.new_zeros(shape).index_copy_(0, kept, selected).unflatten(0, {examples, tokens});
}

at::Tensor OutputRows::repeat(const at::Tensor& by_example) const {
  if (kept.defined()) return by_example.index_select(0, kept.floor_divide(tokens));
  return tokens == 1 ? by_example : by_example.repeat_interleave(tokens, 0);
}

Trace::Trace(const Network& network, const Inputs& inputs, bool differentiable)
    : differentiable_(differentiable) {
  const auto watch = [&](const LayerCall& call) {
    largest_layer_ = std::max(largest_layer_, call.output.numel());
    if (!(call.weight_index && call.weight.requires_grad()) &&
        !(call.bias_index && call.bias.requires_grad())) {
      return;
    }
    const c10::InferenceMode ordinary(false);
    // The output itself will not do, since an operation in place may overwrite it.
    const at::Tensor marker =
        call.output.new_zeros({}).expand(call.output.sizes()).detach().requires_grad_();
    if (call.differentiated) call.output.add_(marker);
    uses_.push_back(
        {call, marker, call.differentiated ? std::int64_t{call.output._version()} : -1});
  };
  const Network watched{.forward = [&](const Inputs& rows, const Weights& weights, Mode mode) {
    return returned_ = network.forward(rows, weights, mode);
  }};
  std::optional<UnfusedAttention> unfused;
  if (differentiable) unfused.emplace();
  outputs_ = run_tapped(watched, inputs, network.weights, Mode::evaluation, watch);
}

bool Trace::gives_outputs(const Use& use) const {
  const LayerCall& call = use.call;
  const auto shares_a_parameter = [&](const Use& other) {
    return &other != &use && ((call.weight_index && other.call.weight_index == call.weight_index) ||
                              (call.bias_index && other.call.bias_index == call.bias_index));
  };
  const bool same_numbers = call.output.is_alias_of(returned_) && call.output.is_contiguous() &&
                            returned_.is_contiguous() && call.output.numel() == outputs_.numel() &&
                            call.output.size(-1) == outputs_.size(1);
  return call.kind == LayerKind::dense && !call.transposed && call.differentiated && same_numbers &&
         returned_._version() == use.version && std::ranges::none_of(uses_, shares_a_parameter);
}

void Trace::differentiate(const Jacobian& aimed, const OutputRows& rows) {
  rows_ = rows;
  std::vector<Use*> inner;
  std::vector<at::Tensor> markers;
  for (Use& use : uses_) {
    if (gives_outputs(use)) continue;
    inner.push_back(&use);
    markers.push_back(use.marker);
  }
  if (inner.empty()) return;
  const at::Tensor directions = rows.spread(aimed.direction_matrix());
  for (std::int64_t token = 0; token < rows.tokens; ++token) {
    const at::Tensor own = directions.select(1, token);
    const bool wanted = rows.tokens == 1 || own.any().item<bool>();
    for (const at::Tensor& direction : own.unbind(1)) {
      const at::Tensor cotangent = outputs_.new_zeros(outputs_.sizes());
      cotangent.view({rows.examples, rows.tokens, -1}).select(1, token).copy_(direction);
      const std::vector<at::Tensor> slopes =
          wanted ? gradients(outputs_, markers, {cotangent, /*keep_graph=*/true, differentiable_})
                 : markers;
      for (std::size_t i = 0; i < inner.size(); ++i) inner[i]->slopes.push_back(slopes[i]);
    }
  }
}

Role Trace::role(std::size_t parameter) const {
  std::optional<Role> found;
  for (const Use& use : uses_) {
    const bool weight = use.call.weight_index == parameter;
    if (!weight && use.call.bias_index != parameter) continue;
    const Role own = role_in(use.call, weight);
    found = found.value_or(own) == own ? own : Role::other;
  }
  return found.value_or(Role::other);
}

at::Tensor Trace::arranged(const at::Tensor& items, RowOrder order) const {
  return by_rows(differentiable_ ? items : items.detach(), rows_.examples, order);
}

std::optional<Block> Trace::block_of(Use& use, bool weight, RowOrder order) const {
  const LayerCall& call = use.call;
  const at::ScalarType type = outputs_.scalar_type();
  const auto for_rows = [&](const at::Tensor& items) {
    return rows_.repeat(arranged(items, order));
  };
  if (gives_outputs(use)) {
    if (!weight) return Block{};
    const at::Tensor input = differentiable_ ? call.input : call.input.detach();
    return Block{{}, rows_.select(input.reshape({outputs_.size(0), -1})).to(type)};
  }
  if (call.output.numel() == 0 || as_items(use.marker, call).size(0) % rows_.examples != 0)
    return {};
  if (weight &&
      (call.convolution.transposed || (call.kind == LayerKind::dense && call.weight.dim() != 2))) {
    return {};
  }
  at::Tensor& slopes = use.by_rows[static_cast<std::size_t>(order)];
  if (!slopes.defined()) {
    std::vector<at::Tensor> each;
    each.reserve(use.slopes.size());
    for (const at::Tensor& slope : use.slopes)
      each.push_back(arranged(as_items(slope, call), order));
    slopes = each.size() == 1 ? each[0].unsqueeze(1) : at::stack(each, 1);
    slopes = rows_.select(slopes.unflatten(1, {rows_.tokens, -1}).flatten(0, 1)).to(type);
    if (slopes.size(3) == 1) slopes = slopes.squeeze(3);
  }
  const at::Tensor wide = slopes.dim() == 4 ? slopes : slopes.unsqueeze(3);
  if (!weight) return Block{role_in(call, weight) == Role::bias ? slopes : wide.sum(3)};
  if (call.normalised) {
    return Block{(wide * for_rows(as_items(call.normalised(), call)).unsqueeze(1)).sum(3)};
  }
  if (call.kind == LayerKind::embedding) {
    return embedding_block(wide, for_rows(call.input.reshape({-1, 1, 1})).squeeze(1).to(at::kLong),
                           call);
  }
  const at::Tensor inputs =
      for_rows(call.kind == LayerKind::dense ? as_items(call.input, call) : patches(call)).to(type);
  const std::int64_t groups = call.convolution.groups;
  if (groups == 1)
    return Block{slopes, slopes.dim() == 4 ? inputs : inputs.squeeze(2), call.transposed};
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
    if (!own) return {};
    found.push_back(*own);
  }
  if (found.empty()) return {};
  if (found.size() == 1) return found[0];
  return role(parameter) == Role::other ? summed(found) : with_all_positions(found);
}

}  // namespace posterity::posthoc
