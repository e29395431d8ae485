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

namespace posterity::posthoc {
namespace {

/// The block of a layer whose features are pooled: one input, and the slopes' sum.
Block reduced(const Block& block, FeatureReduction reduction) {
  if (!block.has_positions() || reduction == FeatureReduction::none) return block;
  if (!block.inputs.defined()) return without_positions(block);
  return {block.slopes.sum(3),
          reduction == FeatureReduction::average
              ? block.inputs.mean(2)
              : block.inputs.select(2, reduction == FeatureReduction::pick_first ? 0 : -1)};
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

}  // namespace

Linearisation::Linearisation(const Network& network, Selection selection, const Inputs& example)
    : selection_(std::move(selection)) {
  prepare(snapshot(network));
  probe(example);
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
        order > 1 || role < 0 || role > 2) {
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
  archive.set_integer("outputs", num_outputs_);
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
    const at::Tensor& parameter = network_.weights.parameters[i];
    const std::int64_t begin = std::exchange(end, end + parameter.numel());
    parameter.requires_grad_(std::ranges::binary_search(selection_.parameters, i));
    if (!parameter.requires_grad()) continue;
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
  Trace trace(network_, example.map([&](const at::Tensor& tensor) {
    const at::Tensor some = at::arange(rows, tensor.options().dtype(at::kLong));
    return tensor.detach().index_select(0, some.remainder(example.rows()));
  }),
              /*differentiable=*/false);
  num_outputs_ = trace.outputs().size(1);
  const Jacobian aimed{trace.outputs().detach(),
                       {standard_normal({rows, 1, num_outputs_}, generator_from(0), options_)}};
  trace.differentiate(aimed);
  const at::Tensor weights =
      at::tensor({1.0, -2.0, 3.5}, at::kDouble).to(options_).view({rows, 1, 1});
  std::vector<at::Tensor> leaves;
  leaves.reserve(selection_.parameters.size());
  for (const std::int64_t i : selection_.parameters) {
    leaves.push_back(network_.weights.parameters[i]);
  }
  const std::vector<at::Tensor> expected =
      gradients(trace.outputs(), leaves, {(aimed.directions.given * weights).squeeze(1)});

  work_.once = 3.0 * trace.largest_layer() / rows;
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
    const bool factored = orders_.back() && !block->has_positions();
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
    const std::int64_t outputs = roles_[i] == Role::weight ? parameter.size(0) : parameter.numel();
    shapes_.push_back({roles_[i], outputs, parameter.numel() / outputs});
  }
}

void Linearisation::add_row_by_row(Jacobian& jacobian, const Inputs& inputs,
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
  for (std::int64_t row = 0; row < inputs.rows(); ++row) {
    const at::Tensor outputs = run(network_, inputs.slice(row, row + 1));
    for (const at::Tensor& direction : directions[row].split(1)) {
      const std::vector<at::Tensor> slopes =
          gradients(outputs, leaves, {direction, /*keep_graph=*/true, differentiable});
      for (std::size_t i = 0; i < leaves.size(); ++i) found[i].push_back(slopes[i]);
    }
  }
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    jacobian.blocks[places[i]] = {
        at::stack(found[i]).reshape({inputs.rows(), directions.size(1), -1}).to(options_)};
  }
}

Jacobian Linearisation::jacobian(const Inputs& inputs, const JacobianOptions& options) const {
  const c10::AutoGradMode gradients_on(true);
  Trace trace(network_, inputs, options.differentiable);
  if (trace.outputs().size(1) != num_outputs_) {
    throw InputError(fmt::format("The network gave {} outputs for these inputs, and {} before.",
                                 trace.outputs().size(1), num_outputs_));
  }
  Jacobian result{trace.outputs().detach()};
  if (options.aim) result.directions = options.aim(result.outputs);
  trace.differentiate(result);
  if (options.differentiable) result.outputs = trace.outputs();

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
    result.blocks[i] = keep_positions ? block : without_positions(block);
  }
  add_row_by_row(result, inputs, options.differentiable);
  if (!selection_.entries.defined()) return result;

  std::vector<at::Tensor> columns;
  columns.reserve(orders_.size());
  for (std::size_t i = 0; i < orders_.size(); ++i) {
    columns.push_back(columns_of(result, result.blocks[i], entries_by_parameter_[i]));
  }
  result.blocks = {{at::cat(columns, 2).index_select(2, entry_order_)}};
  return result;
}

Jacobian Linearisation::jacobian_in_runs(const Inputs& inputs, const at::Tensor& directions) const {
  const std::int64_t step = rows_at_once(directions.defined() ? directions.size(1) : num_outputs_);
  std::vector<Jacobian> parts;
  for (std::int64_t begin = 0; begin < inputs.rows(); begin += step) {
    const auto aim = [&](const at::Tensor&) {
      return Directions{directions.defined() ? directions.slice(0, begin, begin + step)
                                             : directions};
    };
    parts.push_back(jacobian(inputs.slice(begin, begin + step), {aim}));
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

std::int64_t Linearisation::rows_at_once(std::int64_t directions, double extra) const {
  // A processor is quickest with runs that stay in its caches, and an accelerator with long ones.
  const double scale = options_.device().is_cpu() ? 1 : 16;
  return std::clamp(scale * 0x1p23 / (work_per_row(directions) + extra), 1.0, scale * 512);
}

}  // namespace posterity::posthoc
