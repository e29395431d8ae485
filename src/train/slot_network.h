// The slot network and its loss on libtorch. src/cluster/networks/slots/network.cpp is the same
// function.
#pragma once

#include <span>

#include "cluster/networks/slots/examples.h"
#include "train/parameters.h"

namespace posterity {

/// As SlotHeads, with a leading batch dimension and slots padded to the batch's most.
struct BatchHeads {
  at::Tensor present;  ///< 1 for a slot, 0 for padding.
  at::Tensor slots;
  at::Tensor pairs;
  at::Tensor count_logits;
};

using Batch = std::span<const SlotExample* const>;

[[nodiscard]] BatchHeads forward(const Parameters& parameters, const SlotSettings& settings,
                                 Batch batch);

/// Summed over the batch. All its examples are of settled searches, or none is.
[[nodiscard]] at::Tensor loss(const BatchHeads& heads, Batch batch);

}  // namespace posterity
