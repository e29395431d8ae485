// Where the buckets of a Riemann distribution go, for targets drawn from a prior.
#pragma once

#include <vector>

#include "posterity/distribution.h"

namespace posterity {

/// Up to `count` buckets, of equal mass but for `outer` on each side that divide the outermost
/// share. Whole numbers get borders half-way between them: a bucket each where there are enough,
/// and an empty tail on either side. Throws InputError if the targets cannot fill three buckets.
[[nodiscard]] Buckets place_buckets(std::vector<double> targets, int count, int outer);

}  // namespace posterity
