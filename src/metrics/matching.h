#pragma once

#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// Pairs min(rows, cols) rows with distinct columns at the least total cost. Entry i is row i's
/// column, or -1. Takes time min(rows, cols)^2 max(rows, cols). Throws std::invalid_argument if a
/// cost is not finite.
[[nodiscard]] std::vector<int> best_matching(MatrixView cost);

}  // namespace posterity
