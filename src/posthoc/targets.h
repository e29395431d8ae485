// Matching a network's outputs with their targets. Each token counts as a row.
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

/// (0, z) for classification's one logit z, in the last dimension. Other outputs stay as they are.
[[nodiscard]] at::Tensor with_two_logits(const at::Tensor& outputs, const Task& task);
/// The network that gives those.
[[nodiscard]] Network with_two_logits(Network network, const Task& task);

/// Which rows have a label. Undefined if all have.
[[nodiscard]] at::Tensor label_mask(const at::Tensor& targets, Likelihood likelihood);

/// The rows that the mask keeps. Throws InputError if it is for another number.
[[nodiscard]] at::Tensor masked_rows(const at::Tensor& rows, const at::Tensor& mask);

/// The targets of the rows that the mask keeps.
[[nodiscard]] at::Tensor masked_targets(const at::Tensor& targets, const at::Tensor& mask);

/// The rows that have a target.
struct Labelled {
  at::Tensor mask;
  at::Tensor outputs;
  at::Tensor targets;  ///< As `checked_targets` gives them.
};
[[nodiscard]] Labelled labelled(const at::Tensor& outputs, const at::Tensor& targets,
                                Likelihood likelihood);

/// The negative log likelihood at unit noise, less its constant, summed over the labelled rows.
[[nodiscard]] at::Tensor summed_loss(const at::Tensor& outputs, const at::Tensor& targets,
                                     Likelihood likelihood);

/// One value, or one for each of the outputs, which lie along the last dimension: as C values of
/// the outputs' type. `name` is for the refusal of any other number.
[[nodiscard]] at::Tensor per_output(const at::Tensor& values, const at::Tensor& outputs,
                                    std::string_view name);
[[nodiscard]] at::Tensor per_output(const std::vector<double>& values, const at::Tensor& outputs,
                                    std::string_view name);

/// outputs y_std + y_mean, and its inverse in float64.
[[nodiscard]] at::Tensor in_units_of_y(const at::Tensor& outputs, const Task& task);
[[nodiscard]] at::Tensor in_network_units(const at::Tensor& y, const Task& task);

}  // namespace posterity::posthoc
