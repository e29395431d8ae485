// Running a caller's network without changing it.
#pragma once

#include <ATen/core/Generator.h>

#include "posterity/posthoc/archive.h"
#include "posterity/posthoc/network.h"

namespace posterity::posthoc {

/// The network with its tensors as they are now, frozen or not as they were. They are copies, but
/// for the frozen parameters: running it after one of those was changed throws InputError. So does
/// this, if a tensor holds NaN.
[[nodiscard]] Network snapshot(const Network& network);

/// The network that gives `second` the outputs of `first`.
[[nodiscard]] Network in_sequence(const Network& first, const Network& second);

/// How many numbers the parameters hold.
[[nodiscard]] double count_of(const Network& network);

/// The device of the parameters, and their type widened to float32 at least: what results are in.
[[nodiscard]] at::TensorOptions working_options(const Network& network);

/// B by C, with a row for each token if there are any, of the working type.
/// The inputs are checked and moved to the network's device and type.
/// Throws InputError if the outputs are not finite or not a row for each example.
[[nodiscard]] at::Tensor run(const Network& network, const Inputs& inputs, const Weights& weights,
                             Mode mode = Mode::evaluation);
[[nodiscard]] at::Tensor run(const Network& network, const Inputs& inputs);

/// While one lives, attention is computed by plain operators in the whole process. The fused
/// kernels have no second derivative.
class UnfusedAttention {
 public:
  UnfusedAttention();
  UnfusedAttention(const UnfusedAttention&) = delete;
  UnfusedAttention& operator=(const UnfusedAttention&) = delete;
  ~UnfusedAttention();
};

/// Records which weights a fit belongs to.
void store_fingerprint(Archive& archive, const Network& network);
/// A snapshot. Throws InputError if the fit belongs to other weights.
[[nodiscard]] Network matching_snapshot(const Archive& archive, const Network& network);

/// A stream on the CPU, so that a seed gives the same draws for every device.
[[nodiscard]] at::Generator generator_from(std::uint64_t seed);
[[nodiscard]] at::Tensor standard_normal(at::IntArrayRef shape, const at::Generator& generator,
                                         const at::TensorOptions& options);

}  // namespace posterity::posthoc
