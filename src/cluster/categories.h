// Some models and engines have no likelihood for categories.
#pragma once

#include "posterity/cluster.h"
#include "posterity/schema.h"

namespace posterity {

[[nodiscard]] bool network_reads_levels(const ClusterNetwork& network);

[[nodiscard]] bool fits_categories(const ClusterModel& model, const ClusterOptions& options);

/// The positions of the columns without levels. Throws InputError if there is none.
[[nodiscard]] std::vector<int> number_columns(std::span<const int> levels);

[[nodiscard]] Diagnostic categories_left_out();

/// The inputs as they will be fitted. Categories that are not are only profiled, with a warning,
/// so new rows need not have them.
[[nodiscard]] ClusterInputs fitted_inputs(ClusterInputs inputs, const ClusterModel& model,
                                          const ClusterOptions& options);

/// Whatever in column j is not one of its codes, such as a level that the fit did not see, is a
/// gap.
[[nodiscard]] Category category_in(MatrixView points, Index j, const Variable& variable);

}  // namespace posterity
