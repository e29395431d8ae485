// Which features bear on the targets at all.
#pragma once

#include <vector>

#include "predict/several/linear_chain.h"

namespace posterity {

/// The features, rising, that depend on a target, on what a regression leaves of one, on a feature
/// that does, or on a pair of these, and those that tell of a target in pairs. The tests are
/// lenient: a table keeps a needless feature about one time in five. The rows are in random order.
[[nodiscard]] std::vector<Index> relevant_features(const ScaledRows& rows);

}  // namespace posterity
