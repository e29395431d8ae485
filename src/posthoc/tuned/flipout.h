#pragma once

#include <ATen/core/Generator.h>

#include <map>

#include "posthoc/tap.h"

namespace posterity::posthoc {

/// The logarithms of the standard deviations, by the parameter's position.
using LogScales = std::map<std::size_t, at::Tensor>;

/// Whether it is a dense layer, a convolution or a batch norm.
[[nodiscard]] bool takes_flipout(const LayerCall& call);

/// A pass in which each row has its own draw of the weights. A dense layer or convolution gives
/// layer(x; mean) + r layer(x t; noise), with one normal noise for the batch and random signs t
/// and r for each row. Batch norm draws a scale and a shift for each row.
[[nodiscard]] at::Tensor run_flipout(const Network& network, const Inputs& inputs,
                                     const Weights& means, const LogScales& log_scales, Mode mode,
                                     const at::Generator& generator);

}  // namespace posterity::posthoc
