// What the methods that change a copy of the network's weights share.
#pragma once

#include "posterity/posthoc/posterior.h"
#include "posthoc/tap.h"

namespace posterity::posthoc {

/// Copies, in float32 at least. Every real parameter is a leaf that takes gradients, which also
/// keeps torch from fusing layers where the tap cannot see them.
[[nodiscard]] Weights tunable_copy(const Network& network);

/// Each use of a layer on `example`, in order.
[[nodiscard]] std::vector<LayerCall> layer_calls(const Network& network, const Weights& weights,
                                                 const Inputs& example);

/// The mean over rows. Regression has normal noise of standard deviation exp(`log_noise`).
[[nodiscard]] at::Tensor mean_nll(const at::Tensor& outputs, const at::Tensor& targets,
                                  Likelihood likelihood, const at::Tensor& log_noise);

/// Stores which network `tuned` came from, and those of its tensors that differ.
void store_tuned(Archive& archive, const Network& original, const Weights& tuned);
[[nodiscard]] Weights stored_tuned(const Archive& archive, const Network& original);

/// Refuses a negative count.
void check_iterations(std::int64_t iterations);

}  // namespace posterity::posthoc
