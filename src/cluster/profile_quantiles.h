#pragma once

#include "posterity/analysis.h"

namespace posterity {

/// Fills in the medians, quartiles and shapes of the columns that are no categories. `profiles` has
/// its sizes, and the shapes of its categories. `weights` may be empty.
void add_quantiles(MatrixView points, const Assignment& assignment, std::span<const double> weights,
                   bool every_median, Profiles& profiles);

}  // namespace posterity
