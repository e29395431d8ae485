// More classes in discrete columns than the network counts. No line through their levels shows a
// valley, so they are told apart by how little they overlap.
#pragma once

#include "cluster/search/slots.h"

namespace posterity {

/// Splits the slots, up to about `most`, for as long as the evidence grows, and then makes one
/// cluster of those that overlap.
[[nodiscard]] SlotState distinct_classes(const Sample& sample, SlotState state, int most,
                                         Random random);

}  // namespace posterity
