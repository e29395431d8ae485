// The libtorch twin of src/cluster/networks/rows/network.h.
#pragma once

#include "cluster/networks/rows/network.h"
#include "train/parameters.h"

namespace posterity {

/// `features` holds the rows of each set and then its count token. Gives sets by those tokens by
/// `max_clusters` logits.
[[nodiscard]] at::Tensor forward(const Parameters& parameters, const RowSettings& settings,
                                 const Floats& features, Index sets);

}  // namespace posterity
