// Reaching the layers inside a network that is known only as a function.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "posterity/posthoc/network.h"

namespace posterity::posthoc {

enum class LayerKind {
  dense,  ///< `linear`, or `addmm` or a matrix product with a parameter on its right.
  convolution,
  batch_norm,
  layer_norm,
  group_norm,
  scale,  ///< An RMS norm, or a product with a vector of parameters along the last dimension.
  embedding,
};

struct ConvolutionShape {
  std::vector<std::int64_t> stride, padding, dilation, output_padding;
  bool transposed = false;
  std::int64_t groups = 1;
};

/// One use of a layer whose weight or bias is itself a parameter of the network.
struct LayerCall {
  LayerKind kind = LayerKind::dense;
  std::optional<std::size_t> weight_index, bias_index;  ///< Into the parameters.
  at::Tensor input, weight, bias;                       ///< A weight or bias may be undefined.
  /// A hook may change it in place; the rest of the network and autograd see the change.
  at::Tensor output;
  ConvolutionShape convolution;
  bool transposed = false;     ///< A dense layer's weight is inputs by outputs.
  std::int64_t padding = -1;   ///< The token of an embedding that takes no gradient.
  bool differentiated = true;  ///< False within the network's own `no_grad`.
  /// For a norm: computes the output before scale and shift. Running statistics do not move.
  std::function<at::Tensor()> normalised;

  /// A dense layer's or convolution's result for another input and weight, without a bias.
  [[nodiscard]] at::Tensor apply(const at::Tensor& other_input,
                                 const at::Tensor& other_weight) const;
};

using LayerHook = std::function<void(const LayerCall&)>;

/// `run`, with `hook` called after each such layer. What the hook computes is not tapped, and what
/// it throws is thrown when the pass is over. Fused recurrent layers are not seen.
[[nodiscard]] at::Tensor run_tapped(const Network& network, const Inputs& inputs,
                                    const Weights& weights, Mode mode, const LayerHook& hook);

/// A last dense layer's input, as a vector for each row of the network's `outputs`. If the layer
/// ran over tokens, from whose `output` the network picked one or took the mean, so does this.
/// Undefined if it did anything else.
[[nodiscard]] at::Tensor input_by_row(const at::Tensor& input, const at::Tensor& output,
                                      const at::Tensor& outputs);

/// The dense layer of the given name ("fc" for "fc.weight"), or else the last one that runs.
[[nodiscard]] LayerCall last_layer(const Network& network, const Inputs& inputs,
                                   const std::optional<std::string>& name = std::nullopt);

}  // namespace posterity::posthoc
