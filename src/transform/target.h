// Reads the column to predict, and settles the task.
#pragma once

#include "transform/schema.h"

namespace posterity {

/// As numbers, or as a category of sorted classes. Sets the reason and adds to the warnings of
/// `known`. Leave `task` empty to infer it from the model and the cells.
[[nodiscard]] TypedColumn read_target(const TableBody& table, Index position,
                                      const PredictCard& model, std::optional<Task> task,
                                      KnownRows& known);

}  // namespace posterity
