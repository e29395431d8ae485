#include "nn/layers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "posterity/errors.h"

namespace posterity {

ParameterSource stored_parameters(const Tensors& tensors) {
  return [&tensors](const std::string& name, const std::vector<std::int64_t>& shape) {
    const auto found = tensors.find(name);
    if (found == tensors.end()) throw InputError(fmt::format("tensor \"{}\" is absent", name));
    const Tensor& tensor = found->second;
    if (tensor.shape != shape) {
      throw InputError(fmt::format("tensor \"{}\" has shape {}, and the architecture needs {}",
                                   name, tensor.shape, shape));
    }
    if (!std::ranges::all_of(tensor.values, [](float x) { return std::isfinite(x); })) {
      throw InputError(fmt::format("tensor \"{}\" holds a value that is not finite", name));
    }
    return tensor.values.data();
  };
}

Linear::Linear(const ParameterSource& source, const std::string& name, int inputs, int outputs,
               Arithmetic arithmetic)
    : weight_(source(name + ".weight", {inputs, outputs})),
      bias_(source(name + ".bias", {outputs})),
      inputs_(inputs),
      outputs_(outputs) {
  if (arithmetic == Arithmetic::bfloat16) pairs_ = pair_rows(weight_, inputs, outputs);
}

void Linear::apply(const Floats& x, Floats& out, Finish finish) const {
  const Index rows = std::ssize(x) / inputs_;
  out.resize(rows * outputs_);
  multiply({.left = x.data(),
            .right = weight_,
            .bias = bias_,
            .rows = rows,
            .inner = inputs_,
            .width = outputs_,
            .finish = finish,
            .pairs = pairs_.empty() ? nullptr : pairs_.data()},
           out.data());
}

TileLinear::TileLinear(const ParameterSource& source, const std::string& name, int inputs,
                       int outputs, Arithmetic arithmetic)
    : weights_(source(name + ".weight", {inputs, outputs}), inputs, outputs, arithmetic),
      bias_(source(name + ".bias", {outputs})) {}

void TileLinear::apply(const float* tile, Index tokens, float* out, Finish finish) const {
  multiply_tile(tile, tokens, weights_, bias_, finish, out);
}

Norm::Norm(const ParameterSource& source, const std::string& name, int width)
    : gain_(source(name + ".gain", {width})),
      bias_(source(name + ".bias", {width})),
      width_(width) {}

void Norm::apply(const Floats& x, Floats& out) const {
  out.resize(x.size());
  normalise_rows(x.data(), std::ssize(x) / width_, width_, gain_, bias_, out.data());
}

void Norm::apply(const float* tile, Index tokens, float* out) const {
  normalise_tile(tile, {width_, tokens}, gain_, bias_, out);
}

}  // namespace posterity
