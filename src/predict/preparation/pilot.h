// A first, additive fit. Trends and the effects of levels stand out in what it leaves unexplained.
#pragma once

#include <optional>

#include "kernels/panels.h"
#include "posterity/data_set.h"

namespace posterity {

/// `outputs`, by rows, less their fit. They are centred and of about unit spread, and the rows are
/// in random order. The column `spared` takes part in the fit, but its effect stays in the result.
[[nodiscard]] Panel pilot_residuals(const DataSet& known, Panel outputs,
                                    std::optional<Index> spared = std::nullopt);

}  // namespace posterity
