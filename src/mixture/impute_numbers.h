// Imputation in a table of numbers alone, where each cluster is a Gaussian. The arguments are
// checked.
#pragma once

#include <vector>

#include "posterity/mixture.h"

namespace posterity {

/// A covariance of more columns costs too much to sample and to store, so they count as
/// independent.
inline constexpr Index max_correlated_columns = 200;

[[nodiscard]] std::vector<ImputedCell> impute_numbers(MatrixView points,
                                                      const Assignment& assignment,
                                                      const ImputeOptions& options);

/// A model without discrete columns.
[[nodiscard]] ImputationModel summarise_numbers(MatrixView points, const Assignment& assignment,
                                                const ImputeOptions& options);

/// Reads the model's ranges and clusters only.
[[nodiscard]] std::vector<ImputedCell> impute_numbers(const ImputationModel& model,
                                                      MatrixView points,
                                                      const Assignment& assignment,
                                                      const ImputeOptions& options);

}  // namespace posterity
