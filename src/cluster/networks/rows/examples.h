// What the row network learns from.
#pragma once

#include <vector>

#include "cluster/networks/rows/network.h"

namespace posterity {

/// From the settings' prior, with a share of missing cells that is uniform up to the card's.
[[nodiscard]] MixtureDraw draw_row_table(const RowSettings& settings, Index rows, Random& random);

/// Numbers the clusters by how near each one's nearest row is to the origin of the unit box. This
/// gives the network one right answer among the equivalent labellings.
[[nodiscard]] std::vector<int> labels_from_origin(const UnitBox& box, const MixtureDraw& draw);

}  // namespace posterity
