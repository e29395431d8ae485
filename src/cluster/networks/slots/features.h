// What the network is told about the slots. No feature depends on units or on any order of columns.
#pragma once

#include <vector>

#include "cluster/search/slots.h"
#include "nn/layers.h"

namespace posterity {

inline constexpr int slot_features = 32;
inline constexpr int pair_features = 48;

struct SlotView {
  int count = 0;
  Floats slots;  ///< count by slot_features.
  Floats pairs;  ///< count by count by pair_features.
  /// The count posterior of the round before, and uniform in the first.
  std::vector<double> earlier;
};

/// `settled` marks the last view of a search, whose clusters no longer change.
[[nodiscard]] SlotView describe(const Sample& sample, const SlotState& state, int round,
                                bool settled, std::vector<double> earlier);

}  // namespace posterity
