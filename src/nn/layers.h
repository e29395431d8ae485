// Layers for inference. They take their weights from a set of named tensors.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/safetensors.h"
#include "kernels/tiles.h"

namespace posterity {

/// Returns the values of the named parameter, which must have the given shape and outlive its
/// layer. Loading looks a parameter up; training creates it. So an architecture is declared only
/// once.
using ParameterSource =
    std::function<const float*(const std::string& name, const std::vector<std::int64_t>& shape)>;

/// A source that throws InputError for a tensor that is absent, misshapen or not finite.
[[nodiscard]] ParameterSource stored_parameters(const Tensors& tensors);

/// Activations, row after row.
using Floats = std::vector<float>;

/// x W + b, with NAME.weight stored as inputs by outputs. Outputs are a multiple of `width_block`.
class Linear {
 public:
  /// For bfloat16 the layer rounds a copy of the weights, and so misses any later change to them.
  Linear(const ParameterSource& source, const std::string& name, int inputs, int outputs,
         Arithmetic arithmetic = Arithmetic::float32);

  void apply(const Floats& x, Floats& out, Finish finish = Finish::store) const;

 private:
  const float* weight_;
  const float* bias_;
  int inputs_;
  int outputs_;
  AlignedFloats pairs_;  ///< Empty in float32.
};

/// The same layer from one tile to another. It copies the weights, and so misses any later change.
class TileLinear {
 public:
  TileLinear(const ParameterSource& source, const std::string& name, int inputs, int outputs,
             Arithmetic arithmetic = Arithmetic::float32);

  void apply(const float* tile, Index tokens, float* out, Finish finish = Finish::store) const;

 private:
  TileWeights weights_;
  const float* bias_;
};

/// Layer normalisation, with NAME.gain and NAME.bias.
class Norm {
 public:
  Norm(const ParameterSource& source, const std::string& name, int width);

  void apply(const Floats& x, Floats& out) const;
  void apply(const float* tile, Index tokens, float* out) const;

 private:
  const float* gain_;
  const float* bias_;
  int width_;
};

}  // namespace posterity
