// Tables with more rows than the network takes. It sees a sample, and its slots are then fitted to
// many more rows.
#pragma once

#include <span>
#include <vector>

#include "cluster/networks/slots/model.h"

namespace posterity {

/// `extra`, and then the table's first fair rows that are not among those, up to `count` in all.
[[nodiscard]] std::vector<Index> fair_rows_and(const FitTable& table, Index count,
                                               std::span<const Index> extra);

/// Some rows of each compact group among those that a fit to a fair sample leaves remote. The
/// table's projection is chosen again with remote rows in view, so that it keeps their direction.
[[nodiscard]] std::vector<Index> rows_of_rare_groups(const SlotModel& model, FitTable& table,
                                                     const CanonicalOrder& order, Random random);

/// Fits the slots to a larger sample, as far as that keeps the clusters that the network chose.
void carry_over(const Sample& sample, SlotState& state);

}  // namespace posterity
