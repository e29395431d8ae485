#include "posthoc/laplace/selection.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <algorithm>

#include "posthoc/checks.h"
#include "posthoc/running.h"
#include "posthoc/tap.h"

namespace posterity::posthoc {

std::vector<std::int64_t> integers_in(const at::Tensor& tensor) {
  const at::Tensor plain = tensor.to(at::kCPU, at::kLong).contiguous();
  const auto* first = plain.const_data_ptr<std::int64_t>();
  return {first, first + plain.numel()};
}

Selection trainable_parameters(const Network& network) {
  const std::vector<at::Tensor>& parameters = network.weights.parameters;
  const bool all = std::ranges::none_of(parameters, &at::Tensor::requires_grad);
  Selection selection;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const at::Tensor& parameter = parameters[i];
    if ((all || parameter.requires_grad()) && parameter.is_floating_point() &&
        parameter.numel() > 0) {
      selection.parameters.push_back(i);
    }
  }
  if (selection.parameters.empty()) {
    throw InputError("This method needs a network with parameters, such as a torch.nn.Module.");
  }
  return selection;
}

Network trainable_copy(const Network& network) {
  Network copy = snapshot(network);
  for (const std::int64_t i : trainable_parameters(copy).parameters) {
    at::Tensor& parameter = copy.weights.parameters[i];
    if (!parameter.requires_grad()) parameter = parameter.clone().requires_grad_();
  }
  return copy;
}

Selection last_layer_parameters(const Network& network, const Inputs& example,
                                const std::optional<std::string>& name) {
  const LayerCall call = last_layer(network, example.slice(0, 2), name);
  Selection selection{{static_cast<std::int64_t>(*call.weight_index)}};
  if (call.bias_index) selection.parameters.push_back(*call.bias_index);
  std::ranges::sort(selection.parameters);
  return selection;
}

Selection chosen_entries(const Network& network, const at::Tensor& entries) {
  if (!entries.defined() || entries.dim() != 1 || entries.numel() == 0 ||
      !at::isIntegralType(entries.scalar_type(), /*includeBool=*/false)) {
    throw InputError("subnetwork_indices must be a list of integers, and not empty.");
  }
  std::vector<std::int64_t> sorted = integers_in(entries);
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    throw InputError(fmt::format("subnetwork_indices holds {} twice.", *twice));
  }
  Selection selection{.entries = entries.to(at::kLong).clone()};
  std::int64_t end = 0;
  for (std::size_t i = 0; i < network.weights.parameters.size(); ++i) {
    const auto first = std::ranges::lower_bound(sorted, end);
    end += network.weights.parameters[i].numel();
    if (first != sorted.end() && *first < end) selection.parameters.push_back(i);
  }
  if (sorted.front() < 0 || sorted.back() >= end) {
    throw InputError(fmt::format("subnetwork_indices must lie from 0 to {}, found {}.", end - 1,
                                 sorted.front() < 0 ? sorted.front() : sorted.back()));
  }
  return selection;
}

at::Tensor highest_scores(const at::Tensor& scores, std::int64_t count) {
  require_finite(scores, "the parameters' scores");
  if (count < 1 || count > scores.numel()) {
    throw InputError(
        fmt::format("n_params_subnet must lie from 1 to {}, found {}.", scores.numel(), count));
  }
  return std::get<0>(std::get<1>(scores.flatten().topk(count)).sort());
}

at::Tensor indices_of_parameters(const Network& network, const std::vector<std::string>& names) {
  if (names.empty()) throw InputError("A subnetwork needs at least one parameter.");
  const std::vector<std::string>& known = network.parameter_names;
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    throw InputError(fmt::format("The network has no parameter named \"{}\".", name));
  }
  std::vector<at::Tensor> ranges;
  std::int64_t end = 0;
  for (std::size_t i = 0; i < known.size(); ++i) {
    const std::int64_t begin = std::exchange(end, end + network.weights.parameters[i].numel());
    if (std::ranges::count(names, known[i]) > 0) ranges.push_back(at::arange(begin, end));
  }
  return at::cat(ranges);
}

at::Tensor indices_of_last_layer(const Network& network, const Inputs& example,
                                 const std::optional<std::string>& name) {
  std::vector<std::string> names;
  for (const std::int64_t i : last_layer_parameters(snapshot(network), example, name).parameters) {
    names.push_back(network.parameter_names[i]);
  }
  return indices_of_parameters(network, names);
}

}  // namespace posterity::posthoc
