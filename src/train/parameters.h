#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "nn/layers.h"
#include "posterity/random.h"

namespace posterity {

/// Where a network learns, and in which format its large products are taken.
struct Compute {
  at::Device device = at::kCPU;
  at::ScalarType products = at::kFloat;
};

/// A network's weights. On the CPU, core's layers and libtorch's tensors share their memory.
class Parameters {
 public:
  explicit Parameters(Compute compute = {}) : compute_(compute) {}
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  /// Creates each parameter that is asked for, by the end of its name: "weight" at random, but
  /// small after "head" and zero after "exit"; "frequencies" normal; "gain" one; the rest zero.
  [[nodiscard]] ParameterSource creator(Random random);

  /// A leaf that collects gradients.
  [[nodiscard]] const at::Tensor& operator[](const std::string& name) const {
    return leaves_.at(name);
  }
  [[nodiscard]] const std::map<std::string, at::Tensor>& leaves() const { return leaves_; }
  [[nodiscard]] const Compute& compute() const { return compute_; }

  /// The weights that core's layers borrow, first brought up to date from the device.
  const Tensors& values() const;  // NOLINT(modernize-use-nodiscard)
  /// Throws InputError if a tensor is absent, misshapen or not finite.
  void load(const Tensors& tensors);

  /// A copy of `values` on the device.
  [[nodiscard]] at::Tensor upload(const Floats& values, at::IntArrayRef shape) const;

 private:
  Compute compute_;
  Tensors values_;
  std::map<std::string, at::Tensor> leaves_;
};

/// A tensor that borrows `values`.
[[nodiscard]] at::Tensor borrow(const float* values, at::IntArrayRef shape);

}  // namespace posterity
