// From a table to the matrix that a model takes, by the variables of a schema.
#pragma once

#include "transform/schema.h"

namespace posterity {

/// Reads the `variables` by name, in that order, and guesses nothing that they settle. A level that
/// they lack is coded as their number of levels. A target is not `is_optional`.
[[nodiscard]] Selection read_variables(const TableBody& table, std::span<const Variable> variables,
                                       bool is_optional = true);

/// Lays the columns side by side, and frees their values.
[[nodiscard]] Matrix to_matrix(std::span<TypedColumn> columns, Index rows);

/// The matrix, its variables, and the warnings about the table and about the selection.
[[nodiscard]] Inputs to_inputs(const TableBody& table, Selection selection);

void warn_of_empty_rows(const TableBody& table, std::span<const TypedColumn> columns,
                        Diagnostics& warnings);

/// Throws InputError at the first missing cell, for a model that takes none.
void require_complete(const TableBody& table, std::span<const TypedColumn> columns,
                      std::string_view model);

}  // namespace posterity
