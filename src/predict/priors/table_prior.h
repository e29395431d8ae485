// A structural causal prior over tables, with the marks that measuring leaves on them.
#pragma once

#include "posterity/predict.h"

namespace posterity {

/// A table of independent rows. `num_classes` is 0 for a numeric target. A class may have no row.
[[nodiscard]] DataSet draw_table(Index rows, Index columns, int num_classes, Random& random);

}  // namespace posterity
