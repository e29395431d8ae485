// Missing cells replaced by a summary of their column, for the engines that are asked to.
#pragma once

#include <span>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// Measured from the first value, so that a huge offset costs no digits and a constant is exact.
[[nodiscard]] double mean_of(std::span<const double> values);

/// Each column's median or else its mean, or 0 where it has no value.
[[nodiscard]] std::vector<double> fill_values(MatrixView points, bool median);

[[nodiscard]] Matrix filled_in(MatrixView points, std::span<const double> values);

}  // namespace posterity
