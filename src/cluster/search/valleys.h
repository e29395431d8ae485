// Groups that the network cannot see: too many, too fine beside the table's spread, or parted by a
// valley that only a long table shows. The rows are fitted by as many Gaussian pieces as the
// evidence asks for, and pieces with no valley between them form a group.
#pragma once

#include <optional>
#include <vector>

#include "cluster/search/slots.h"

namespace posterity {

struct Division {
  SlotState state;  ///< On all of the sample's rows, with clusters numbered from 0 without gaps.
  std::vector<double> count_posterior;
};

/// A division into more clusters than `found` has, or a better one into as many, if the sample
/// shows one.
[[nodiscard]] std::optional<Division> divide_further(const Sample& sample, const Division& found,
                                                     const SlotSettings& settings, Random random);

}  // namespace posterity
