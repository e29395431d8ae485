// Puts a table's rows and columns in an order of their own, so that the order given cannot reach
// the random choices of the fits.
#pragma once

#include <span>
#include <vector>

#include "posterity/predict.h"

namespace posterity {

/// The columns, sorted by a hash of their ranks beside the targets'. Units do not change it.
/// Columns that pair the same ranks, as in a symmetric design, keep the order given.
[[nodiscard]] std::vector<Index> column_order(const DataSet& known);

/// The rows in a random order that does not depend on the order given.
[[nodiscard]] std::vector<Index> row_order(const DataSet& known, Random random);

}  // namespace posterity
