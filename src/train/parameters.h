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

/// A network's weights. On the CPU, libtorch's tensors share the memory that core's layers are
/// given. A `TileLinear` copies it, so core's transformer keeps the weights that it was made with.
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

  /// Adds the gradients of loss(0) .. loss(parts - 1) to the leaves', and returns the losses' sum.
  /// On the CPU the parts run side by side, which suits small tensors far better than sharing each
  /// operation among threads. They are added in order, so the threads change no bit.
  double add_gradient(Index parts, int threads, const std::function<at::Tensor(Index)>& loss) const;
  /// How many of `sets` data sets go into a part, for each thread to have one.
  [[nodiscard]] Index part_size(Index sets, int threads) const;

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
