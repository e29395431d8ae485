// What the methods that change a copy of the network's weights share.
#pragma once

#include "posterity/posthoc/posterior.h"
#include "posthoc/tap.h"

namespace posterity::posthoc {

/// Of a snapshot, in float32 at least. The parameters that are not frozen are copies that take
/// gradients.
[[nodiscard]] Weights tunable_copy(const Network& network);

/// Whether a method may change a parameter: one that is not frozen, or any if all are.
[[nodiscard]] std::function<bool(std::size_t)> open_parameters(const Network& network);

/// Each use of a layer on `example`, in order, but for those within the network's own `no_grad`.
[[nodiscard]] std::vector<LayerCall> layer_calls(const Network& network, const Weights& weights,
                                                 const Inputs& example);

/// The mean over labelled rows. Regression has normal noise of standard deviation exp(`log_noise`),
/// which has one value or one for each output.
[[nodiscard]] at::Tensor mean_nll(const at::Tensor& outputs, const at::Tensor& targets,
                                  Likelihood likelihood, const at::Tensor& log_noise);

/// Stores which network `tuned` came from, and those of its tensors that differ.
void store_tuned(Archive& archive, const Network& original, const Weights& tuned);
[[nodiscard]] Weights stored_tuned(const Archive& archive, const Network& original);

/// Refuses a negative count.
void check_iterations(std::int64_t iterations);

}  // namespace posterity::posthoc
