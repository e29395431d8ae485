#include "posthoc/targets.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/tensor.h>
#include <fmt/format.h>

#include "posthoc/checks.h"

namespace posterity::posthoc {

at::Tensor with_two_logits(const at::Tensor& outputs, const Task& task) {
  const bool single = outputs.dim() < 2 || outputs.size(-1) == 1;
  if (task.likelihood != Likelihood::classification || task.rewards || !single) return outputs;
  return at::constant_pad_nd(outputs.dim() < 2 ? outputs.reshape({-1, 1}) : outputs, {1, 0});
}

Network with_two_logits(Network network, const Task& task) {
  if (!network.forward || task.likelihood != Likelihood::classification) return network;
  network.forward = [task, own = std::move(network.forward)](const Inputs& inputs,
                                                             const Weights& weights, Mode mode) {
    return with_two_logits(own(inputs, weights, mode), task);
  };
  return network;
}

at::Tensor label_mask(const at::Tensor& targets, Likelihood likelihood) {
  if (likelihood != Likelihood::classification || !targets.is_signed()) return {};
  const at::Tensor mask = targets.flatten().ne(ignored_label);
  return mask.all().item<bool>() ? at::Tensor() : mask;
}

at::Tensor masked_rows(const at::Tensor& rows, const at::Tensor& mask) {
  if (!mask.defined()) return rows;
  if (mask.numel() != rows.size(0)) {
    throw InputError(
        fmt::format("There are {} labels, and the network answers for {} rows or tokens.",
                    mask.numel(), rows.size(0)));
  }
  return rows.index_select(0, mask.nonzero().flatten().to(rows.device()));
}

at::Tensor masked_targets(const at::Tensor& targets, const at::Tensor& mask) {
  return mask.defined() ? masked_rows(targets.flatten(), mask) : targets;
}

Labelled labelled(const at::Tensor& outputs, const at::Tensor& targets, Likelihood likelihood) {
  const at::Tensor mask = label_mask(targets, likelihood);
  const at::Tensor kept = masked_rows(outputs.flatten(0, -2), mask);
  return {mask, kept, checked_targets(masked_targets(targets, mask), kept, likelihood)};
}

at::Tensor summed_loss(const at::Tensor& outputs, const at::Tensor& targets,
                       Likelihood likelihood) {
  const auto [mask, f, y] = labelled(outputs, targets, likelihood);
  if (likelihood == Likelihood::regression) return (f - y).square().sum(at::kDouble) / 2;
  return -f.log_softmax(1).gather(1, y.unsqueeze(1)).sum(at::kDouble);
}

at::Tensor per_output(const at::Tensor& values, const at::Tensor& outputs, std::string_view name) {
  if (values.numel() != 1 && values.numel() != outputs.size(-1)) {
    throw InputError(fmt::format("{} has {} values, and there are {} outputs.", name,
                                 values.numel(), outputs.size(-1)));
  }
  return values.flatten().to(outputs.options()).expand({outputs.size(-1)});
}

at::Tensor per_output(const std::vector<double>& values, const at::Tensor& outputs,
                      std::string_view name) {
  return per_output(at::tensor(values, at::kDouble), outputs, name);
}

at::Tensor in_units_of_y(const at::Tensor& outputs, const Task& task) {
  return outputs * per_output(task.y_std, outputs, "y_std") +
         per_output(task.y_mean, outputs, "y_mean");
}

at::Tensor in_network_units(const at::Tensor& y, const Task& task) {
  for (const double value : task.y_std) require_positive(value, "y_std");
  const at::Tensor exact = y.to(at::kDouble);
  return (exact - per_output(task.y_mean, exact, "y_mean")) /
         per_output(task.y_std, exact, "y_std");
}

}  // namespace posterity::posthoc
