// The libtorch twin of src/cluster/networks/rows/network.h.
#pragma once

#include "cluster/networks/rows/network.h"
#include "train/parameters.h"

namespace posterity {

/// `features` holds the rows of each set and then its count token. Gives sets by those tokens by
/// `max_clusters` logits.
[[nodiscard]] at::Tensor forward(const Parameters& parameters, const RowSettings& settings,
                                 const Floats& features, Index sets);

/// The rows of a step's tables, which would otherwise have `usual`. Short tables are cheap and
/// teach most of what long ones do, so over the first `growing_steps` the rows rise from 24.
[[nodiscard]] Index grown_rows(Index usual, std::int64_t step, std::int64_t growing_steps);

}  // namespace posterity
