#include "posthoc/laplace/linearisation.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// The block of a layer whose features are pooled: one input, and the slopes' sum.
Block reduced(const Block& block, FeatureReduction reduction) {
  if (!block.has_positions() || reduction == FeatureReduction::none) return block;
  if (!block.inputs.defined()) return without_positions(block);
  return {block.slopes.sum(3),
          reduction == FeatureReduction::average
              ? block.inputs.mean(2)
              : block.inputs.select(2, reduction == FeatureReduction::pick_first ? 0 : -1),
          block.transposed};
}

/// Whether the block's rows, summed with `weights`, give the gradient that autograd gives.
bool agrees(const Jacobian& aimed, const Block& block, const at::Tensor& weights,
            const at::Tensor& gradient) {
  const Jacobian own{aimed.outputs, aimed.directions, {without_positions(block)}};
  const at::Tensor sum = combine_rows(own, weights).flatten();
  // The second term allows for a gradient that is zero but for rounding.
  at::Tensor size = aimed.slopes(block).norm() / 100;
  if (block.inputs.defined()) size = size * block.inputs.square().mean().sqrt();
  const at::ScalarType type = gradient.scalar_type();
  const double tolerance = type == at::kDouble ? 1e-9 : type == at::kFloat ? 5e-3 : 5e-2;
  return ((sum - gradient.flatten()).norm() <= tolerance * (sum.norm() + size)).item<bool>();
}

OutputRows rows_for(const Trace& trace, const Inputs& inputs, const JacobianOptions& options) {
  const at::TensorOptions places = trace.outputs().options().dtype(at::kLong);
  OutputRows rows{inputs.rows(), trace.outputs().size(0) / inputs.rows()};
  if (options.mask.defined()) {
    rows.kept = masked_rows(at::arange(trace.outputs().size(0), places), options.mask);
  } else if (options.first_token && rows.tokens > 1) {
    const at::Tensor examples = at::arange(rows.examples, places);
    rows.kept = examples * rows.tokens + (examples + *options.first_token) % rows.tokens;
  }
  return rows;
}

}  // namespace

Linearisation::Linearisation(const Network& copy, Selection selection,
                             const std::optional<Inputs>& example)
    : selection_(std::move(selection)) {
  prepare(copy);
  if (example) {
    probe(*example);
  } else {
    orders_.resize(selection_.parameters.size());
    roles_.resize(orders_.size(), Role::other);
    held_.per_direction = size();
  }
  find_shapes();
}

Linearisation::Linearisation(const Network& network, const Archive& archive) {
  const Network copy = matching_snapshot(archive, network);
  if (archive.tensors.contains("entries")) {
    selection_ = chosen_entries(copy, archive.tensor("entries", {-1}));
  }
  const std::vector<std::int64_t> table = integers_in(archive.tensor("parameters", {-1, 3}));
  std::vector<std::int64_t> parameters;
  for (std::size_t i = 0; i < table.size(); i += 3) {
    const std::int64_t order = table[i + 1];
    const std::int64_t role = table[i + 2];
    if (table[i] < 0 || table[i] >= std::ssize(copy.weights.parameters) || order < -1 ||
        order > 1 || role < 0 || role > 3) {
      throw InputError("The saved fit names parameters that the network lacks.");
    }
    parameters.push_back(table[i]);
    orders_.push_back(order < 0 ? std::nullopt : std::optional(static_cast<RowOrder>(order)));
    roles_.push_back(static_cast<Role>(role));
  }
  selection_.parameters = parameters;
  selection_.reduction = archive.choice<FeatureReduction>("feature_reduction");
  num_outputs_ = archive.integer("outputs");
  if (num_outputs_ < 1 || num_outputs_ > 10'000'000) {
    throw InputError("The saved fit's number of outputs is out of range.");
  }
  held_ = {archive.number("held.once"), archive.number("held.per_direction")};
  work_ = {archive.number("work.once"), archive.number("work.per_direction")};
  selection_.sparse_embeddings = archive.flag("sparse_embeddings");
  if (archive.texts.contains("tokens")) {
    num_tokens_ = std::max<std::int64_t>(1, archive.integer("tokens"));
    row_size_ = archive.integer("row_size");
  }
  prepare(copy);
  find_shapes();
}

void Linearisation::store(Archive& archive) const {
  store_fingerprint(archive, network_);
  std::vector<std::int64_t> table;
  for (std::size_t i = 0; i < orders_.size(); ++i) {
    table.insert(table.end(), {selection_.parameters[i],
                               orders_[i] ? static_cast<std::int64_t>(*orders_[i]) : -1,
                               static_cast<std::int64_t>(roles_[i])});
  }
  archive.tensors["parameters"] = at::tensor(table, at::kLong).view({-1, 3});
  if (selection_.entries.defined()) archive.tensors["entries"] = selection_.entries;
  archive.texts["feature_reduction"] = to_word(selection_.reduction);
  archive.set_integer("sparse_embeddings", selection_.sparse_embeddings);
  archive.set_integer("outputs", num_outputs_);
  archive.set_integer("tokens", num_tokens_);
  archive.set_integer("row_size", row_size_);
  for (const auto& [name, cost] : {std::pair{"held", held_}, {"work", work_}}) {
    archive.set_number(fmt::format("{}.once", name), cost.once);
    archive.set_number(fmt::format("{}.per_direction", name), cost.per_direction);
  }
}

void Linearisation::prepare(const Network& copy) {
  const c10::NoGradGuard guard;
  network_ = copy;
  options_ = working_options(network_);
  at::Tensor& entries = selection_.entries;
  if (entries.defined()) entries = entries.to(options_.device());
  std::vector<at::Tensor> values;
  std::vector<at::Tensor> places;
  std::int64_t end = 0;
  for (std::size_t i = 0; i < network_.weights.parameters.size(); ++i) {
    at::Tensor& parameter = network_.weights.parameters[i];
    const std::int64_t begin = std::exchange(end, end + parameter.numel());
    const bool selected = std::ranges::binary_search(selection_.parameters, i);
    // A snapshot has no copy of a frozen parameter.
    parameter = selected && !parameter.requires_grad() ? parameter.clone() : parameter.detach();
    if (!selected) continue;
    parameter.requires_grad_(true);
    values.push_back(parameter.flatten().to(options_));
    if (!entries.defined()) continue;
    places.push_back((entries.ge(begin) & entries.lt(end)).nonzero().flatten());
    entries_by_parameter_.push_back(entries.index_select(0, places.back()) - begin);
    values.back() = values.back().index_select(0, entries_by_parameter_.back());
  }
  if (values.empty() || values.size() != selection_.parameters.size()) {
    throw InputError("The saved fit names parameters that the network lacks.");
  }
  values_ = at::cat(values);
  if (!entries.defined()) return;
  entry_order_ = at::cat(places).argsort();
  values_ = values_.index_select(0, entry_order_);
}

// A parameter may also be used outside its layer, as a tied embedding is, and a layer's input may
// hold the rows in any order. So each block is checked against autograd, with a weight for each
// row.
void Linearisation::probe(const Inputs& example) {
  constexpr std::int64_t rows = 3;
  const c10::AutoGradMode gradients_on(true);
  const Inputs few = example.map([&](const at::Tensor& tensor) {
    const at::Tensor some = at::arange(rows, tensor.options().dtype(at::kLong));
    return tensor.detach().index_select(0, some.remainder(example.rows()));
  });
  Trace trace(network_, few, /*differentiable=*/false);
  if (!trace.outputs().requires_grad()) {
    throw InputError(
        "No gradient leads from the network's outputs to the selected weights. Its forward pass "
        "detaches them, or runs their layers under no_grad or in inference mode.");
  }
  // The last token, which under a causal mask is the only one that reads all others.
  OutputRows probed = rows_for(trace, few, {});
  probed.kept = at::arange(1, rows + 1, options_.dtype(at::kLong)) * probed.tokens - 1;
  num_outputs_ = trace.outputs().size(1);
  num_tokens_ = probed.tokens;
  row_size_ = few.x[0].numel();
  const Jacobian aimed{probed.select(trace.outputs().detach()),
                       {standard_normal({rows, 1, num_outputs_}, generator_from(0), options_)}};
  trace.differentiate(aimed, probed);
  const at::Tensor weights =
      at::tensor({1.0, -2.0, 3.5}, at::kDouble).to(options_).view({rows, 1, 1});
  std::vector<at::Tensor> leaves;
  leaves.reserve(selection_.parameters.size());
  for (const std::int64_t i : selection_.parameters) {
    leaves.push_back(network_.weights.parameters[i]);
  }
  const std::vector<at::Tensor> expected =
      gradients(trace.outputs(), leaves,
                {probed.spread(aimed.directions.given * weights).view_as(trace.outputs())});

  work_.once = 3.0 * trace.largest_layer() / (rows * num_tokens_);
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    std::optional<Block> block;
    orders_.emplace_back();
    for (const RowOrder order : {RowOrder::first, RowOrder::last}) {
      block = trace.block(selection_.parameters[i], order);
      if (!block || !agrees(aimed, *block, weights, expected[i])) continue;
      orders_.back() = order;
      break;
    }
    roles_.push_back(orders_.back() ? trace.role(selection_.parameters[i]) : Role::other);
    const auto per_row = [](const at::Tensor& part) {
      return part.defined() ? static_cast<double>(part.numel()) / rows : 0;
    };
    if (orders_.back()) {
      work_.once += per_row(block->inputs) + 2 * per_row(block->slopes);
      work_.per_direction += per_row(block->slopes);
    }
    const bool factored = orders_.back() && !block->has_positions() && !block->transposed &&
                          (!block->tokens.defined() || selection_.sparse_embeddings);
    held_.once += factored ? per_row(block->inputs) : 0;
    held_.per_direction += factored ? per_row(block->slopes) : leaves[i].numel();
  }
  if (selection_.entries.defined()) work_.per_direction += 3.0 * size();
}

void Linearisation::find_shapes() {
  if (selection_.entries.defined()) {
    shapes_ = {{Role::other, size()}};
    return;
  }
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    const at::Tensor& parameter = network_.weights.parameters[selection_.parameters[i]];
    std::int64_t outputs = parameter.numel();
    if (roles_[i] == Role::weight && parameter.dim() > 1) outputs = parameter.size(0);
    if (roles_[i] == Role::transposed_weight && parameter.dim() > 1) outputs = parameter.size(1);
    shapes_.push_back({roles_[i], outputs, parameter.numel() / outputs});
  }
}

void Linearisation::add_row_by_row(Jacobian& jacobian, const Inputs& inputs, const OutputRows& rows,
                                   bool differentiable) const {
  std::vector<std::size_t> places;
  std::vector<at::Tensor> leaves;
  for (std::size_t i = 0; i < orders_.size(); ++i) {
    if (orders_[i]) continue;
    places.push_back(i);
    leaves.push_back(network_.weights.parameters[selection_.parameters[i]]);
  }
  if (leaves.empty()) return;
  const at::Tensor directions = jacobian.direction_matrix();
  std::vector<std::vector<at::Tensor>> found(leaves.size());
  std::optional<UnfusedAttention> unfused;
  if (differentiable) unfused.emplace();
  const std::vector<std::int64_t> kept =
      integers_in(rows.kept.defined() ? rows.kept : at::arange(jacobian.rows()));
  at::Tensor outputs;
  for (std::size_t row = 0; row < kept.size(); ++row) {
    const std::int64_t example = kept[row] / rows.tokens;
    if (row == 0 || kept[row - 1] / rows.tokens != example) {
      outputs = run(network_, inputs.slice(example, example + 1));
    }
    const at::Tensor own = outputs[kept[row] % rows.tokens];
    for (const at::Tensor& direction : directions[row].unbind()) {
      const std::vector<at::Tensor> slopes =
          gradients(own, leaves, {direction, /*keep_graph=*/true, differentiable});
      for (std::size_t i = 0; i < leaves.size(); ++i) found[i].push_back(slopes[i]);
    }
  }
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    jacobian.blocks[places[i]] = {
        at::stack(found[i]).reshape({jacobian.rows(), directions.size(1), -1}).to(options_)};
  }
}

Jacobian Linearisation::jacobian(const Inputs& inputs, const JacobianOptions& options) const {
  const c10::AutoGradMode gradients_on(true);
  Trace trace(network_, inputs, options.differentiable);
  const std::int64_t outputs = trace.outputs().size(1);
  const bool one_of_a_pair = num_outputs_ == 2 && outputs == 1;  // Of rewards.
  if (num_outputs_ > 0 && outputs != num_outputs_ && !one_of_a_pair) {
    throw InputError(fmt::format("The network gave {} outputs for these inputs, and {} before.",
                                 outputs, num_outputs_));
  }
  const OutputRows rows = rows_for(trace, inputs, options);
  Jacobian result{rows.select(trace.outputs().detach())};
  if (options.aim) result.directions = options.aim(result.outputs);
  trace.differentiate(result, rows);
  if (options.differentiable) result.outputs = rows.select(trace.outputs());

  const bool keep_positions = options.keep_positions && !selection_.entries.defined();
  result.blocks.resize(orders_.size());
  for (std::size_t i = 0; i < orders_.size(); ++i) {
    if (!orders_[i]) continue;
    const std::optional<Block> found = trace.block(selection_.parameters[i], *orders_[i]);
    if (!found) {
      throw InputError(fmt::format(
          "The network uses \"{}\" for only some rows. Freeze it, or leave it out of the fit.",
          network_.parameter_names[selection_.parameters[i]]));
    }
    const Block block = reduced(*found, selection_.reduction);
    const bool kept = block.tokens.defined() ? selection_.sparse_embeddings : keep_positions;
    result.blocks[i] = kept ? block : without_positions(block);
  }
  add_row_by_row(result, inputs, rows, options.differentiable);
  if (!selection_.entries.defined()) return result;

  std::vector<at::Tensor> columns;
  columns.reserve(orders_.size());
  for (std::size_t i = 0; i < orders_.size(); ++i) {
    columns.push_back(columns_of(result, result.blocks[i], entries_by_parameter_[i]));
  }
  result.blocks = {{at::cat(columns, 2).index_select(2, entry_order_)}};
  return result;
}

Jacobian Linearisation::jacobian_in_runs(const std::vector<Inputs>& groups,
                                         const at::Tensor& directions,
                                         std::int64_t first_token) const {
  std::vector<Jacobian> parts;
  std::int64_t done = 0;
  for (const Inputs& group : groups) {
    const std::int64_t step =
        rows_at_once(group, directions.defined() ? directions.size(1) : num_outputs_);
    for (std::int64_t begin = 0; begin < group.rows(); begin += step) {
      const Inputs part = group.slice(begin, begin + step);
      JacobianOptions options;
      if (directions.defined()) {
        options.aim = [&](const at::Tensor&) {
          return Directions{directions.narrow(0, done, part.rows())};
        };
        options.first_token = first_token + done;
      }
      parts.push_back(jacobian(part, options));
      done += part.rows();
    }
  }
  return join(parts);
}

Weights Linearisation::weights_with(const at::Tensor& values) const {
  Weights weights = network_.weights;
  const bool some = selection_.entries.defined();
  const at::Tensor ordered = some ? values.index_select(0, entry_order_.argsort()) : values;
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < selection_.parameters.size(); ++i) {
    at::Tensor& parameter = weights.parameters[selection_.parameters[i]];
    const std::int64_t count = (some ? entries_by_parameter_[i] : parameter).numel();
    at::Tensor own = ordered.narrow(0, offset, count).to(parameter.scalar_type());
    if (some) own = parameter.detach().flatten().index_copy(0, entries_by_parameter_[i], own);
    parameter = own.view(parameter.sizes());
    offset += count;
  }
  return weights;
}

double Linearisation::held_per_row(std::int64_t directions) const {
  return held_.once + held_.per_direction * directions + num_outputs_;
}

double Linearisation::work_per_row(std::int64_t directions) const {
  return held_per_row(directions) + work_.once + work_.per_direction * directions;
}

double Linearisation::relative_work(const Inputs& inputs) const {
  const double length = row_size_ > 0 ? 1.0 * inputs.x[0].numel() / row_size_ : 1;
  // More tokens bring more rows of outputs, and more positions for each.
  return num_tokens_ > 1 ? num_tokens_ * length * std::max(length, 1.0) : length;
}

std::int64_t Linearisation::rows_at_once(const Inputs& inputs, std::int64_t directions,
                                         double extra) const {
  // A processor is quickest with runs that stay in its caches, and an accelerator with long ones.
  // But each run reads all weights, so it should be no smaller than they are.
  const double scale = options_.device().is_cpu() ? 1 : 16;
  const double numbers = std::max(scale * 0x1p23, std::min(count_of(network_), 0x1p26));
  const double each = (work_per_row(directions) + extra) * relative_work(inputs);
  return std::clamp(numbers / std::max(1.0, each), 1.0, scale * 512);
}

}  // namespace posterity::posthoc
