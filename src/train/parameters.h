#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "nn/layers.h"
#include "posterity/random.h"

namespace posterity {

/// A network's weights, in memory that core's layers and libtorch's tensors share.
class Parameters {
 public:
  Parameters() = default;
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  /// Creates each parameter that is asked for: weights at random, gains at one, biases at zero.
  [[nodiscard]] ParameterSource creator(Random random);

  /// A leaf that collects gradients.
  [[nodiscard]] const at::Tensor& operator[](const std::string& name) const {
    return leaves_.at(name);
  }
  [[nodiscard]] const std::map<std::string, at::Tensor>& leaves() const { return leaves_; }
  [[nodiscard]] const Tensors& values() const { return values_; }

 private:
  Tensors values_;
  std::map<std::string, at::Tensor> leaves_;
};

/// A tensor that borrows `values`.
[[nodiscard]] at::Tensor borrow(const float* values, at::IntArrayRef shape);

}  // namespace posterity
