// Predictions for programs to read: as JSON, and as columns to add to a table.
#pragma once

#include <vector>

#include "posterity/predict_report.h"

namespace posterity {

/// One JSON object on one line; docs/predict.md lists its keys. The findings have new rows.
void write_json(const PredictFindings& findings, double seconds, const TextSink& sink);

/// The answers as columns, which borrow from `answers`.
[[nodiscard]] std::vector<AddedColumn> result_columns(const PredictFindings& findings);

}  // namespace posterity
