// `assign` and `predict FIT` on a long file, in memory that does not grow with its rows.
#pragma once

#include "commands/commands.h"
#include "posterity/predict_fit.h"
#include "posterity/report.h"

namespace posterity::cli {

// Each returns false, having written nothing, if the file or the request needs all rows at once.

[[nodiscard]] bool assign_in_parts(const AssignRequest& request, const SavedFit& saved);
[[nodiscard]] bool predict_in_parts(const PredictRequest& request, const PredictFit& fit);

[[nodiscard]] Clustering labelled_by(const SavedFit& saved, MatrixView points);

/// Warnings about rows that a saved fit has labelled. `points` are all of them, or a sample.
[[nodiscard]] Diagnostics assignment_warnings(const SavedFit& saved, MatrixView points,
                                              Index outliers, Index rows);

}  // namespace posterity::cli
