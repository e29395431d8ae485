// Reads the column to predict, and settles the task.
#pragma once

#include "transform/schema.h"

namespace posterity {

/// As numbers, or as a category of sorted classes. Sets the reason and adds to the warnings of
/// `known`. Leave `task` empty to infer it from the model and the cells.
[[nodiscard]] TypedColumn read_target(const TableBody& table, Index position,
                                      const PredictCard& model, std::optional<Task> task,
                                      KnownRows& known);

/// The rows of a table that have every target. The others must bring no levels, ranges or refusals.
struct RowsWithTargets {
  std::vector<Index> positions;
  Table table;
};

/// Warns of the rows that are left out, and throws InputError if all are.
[[nodiscard]] RowsWithTargets rows_with_targets(const Table& table,
                                                std::span<const TypedColumn> targets,
                                                Diagnostics& warnings);

}  // namespace posterity
