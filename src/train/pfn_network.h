// The libtorch twin of src/predict/networks/pfn/network.h.
#pragma once

#include <span>

#include "predict/networks/pfn/network.h"
#include "train/parameters.h"

namespace posterity {

/// Sets by queries by buckets or classes: log masses. All sets have the same number of rows, of
/// which the first `context` are known.
[[nodiscard]] at::Tensor forward(const Parameters& parameters, const PfnNetwork& network,
                                 std::span<const DataSet> sets, Index context);

}  // namespace posterity
