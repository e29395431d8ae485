// What the network is told about the slots. No feature depends on units or on any order of columns.
//
// Each feature has a name, and a model file lists the names that its weights read. So a feature may
// be added at any time, but one that changes its meaning must change its name.
#pragma once

#include <string_view>
#include <vector>

#include "cluster/search/slots.h"
#include "nn/layers.h"

namespace posterity {

/// Every feature of a slot, and of an ordered pair of slots. `SlotSettings` holds positions in
/// these.
[[nodiscard]] std::vector<std::string_view> slot_feature_names();
[[nodiscard]] std::vector<std::string_view> pair_feature_names();

/// A model file that names no features reads so many from the start of each list.
inline constexpr int unnamed_slot_features = 32;
inline constexpr int unnamed_pair_features = 48;

struct SlotView {
  int count = 0;
  Floats slots;  ///< count by the model's slot features, each x as sign(x) ln(1 + |x|).
  Floats pairs;  ///< count by count by its pair features, in the same form.
  /// The count posterior of the round before, and uniform in the first.
  std::vector<double> earlier;
  /// count by count: 1 where the second slot is of another cluster, and near enough for the first
  /// one's rows to be in doubt between them.
  Floats rivals;
};

/// `settled` marks the last view of a search, whose clusters no longer change.
[[nodiscard]] SlotView describe(const Sample& sample, const SlotState& state,
                                const SlotSettings& settings, int round, bool settled,
                                std::vector<double> earlier);

}  // namespace posterity
