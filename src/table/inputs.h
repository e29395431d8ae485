// What the reading of known rows and of new rows share.
#pragma once

#include <optional>

#include "posterity/schema.h"
#include "table/categories.h"
#include "table/scan.h"

namespace posterity {

/// One column on its way into a matrix.
struct ReadVariable {
  Index position = 0;  ///< In the table.
  Variable variable;
  std::vector<double> values;
};

/// Column j of a cleaned scan.
[[nodiscard]] ReadVariable as_variable(const Scan& scan, Index j);
/// Sorts the levels, numbers first, so that the codes do not depend on the order of the rows.
[[nodiscard]] ReadVariable as_variable(const Category& category, Index position);

/// Throws InputError at the first missing cell, unless the model takes them.
void require_complete(const TableBody& table, MatrixView values, std::span<const Index> positions,
                      const PredictCard& model);

/// `choose_inputs`, without the target's column and the warnings about the table's layout.
[[nodiscard]] Inputs read_inputs(const TableBody& table, std::optional<Index> target,
                                 const PredictCard& model, const InputChoice& choice);

}  // namespace posterity
