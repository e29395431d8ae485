// Chooses which columns of a table are inputs, for every job, and says how each was read.
#pragma once

#include <optional>
#include <set>

#include "posterity/schema.h"
#include "transform/roles.h"

namespace posterity {

/// What a job can take.
struct Needs {
  Purpose purpose = Purpose::clustering;
  std::string model = {};  ///< What messages call it.
  Index max_levels = 0;    ///< Of a category that nobody asked for; 0 if it takes no categories.
  /// Where a prior has units, a constant says how far new rows lie from the known ones.
  bool keeps_constants = false;
  bool takes_times = false;
  /// Whether the job has inputs beside these, so that a date or a numbering is never its only one.
  bool has_inputs = false;
};

/// Columns of numbers and categories, ready to be laid side by side.
struct Selection {
  std::vector<TypedColumn> columns;
  Diagnostics warnings;
};

[[nodiscard]] std::set<Index> find_columns(const TableBody& table,
                                           std::span<const std::string> names);

/// The inputs, in the table's order, among the columns but `target`. There may be none. Throws
/// InputError for a cell that cannot be read.
[[nodiscard]] Selection select_inputs(const TableBody& table, const Needs& needs,
                                      const InputChoice& choice, std::optional<Index> target = {});

/// For a column that is now known to be wanted: throws its fault, or passes on its warnings.
void accept(TypedColumn& column, Diagnostics& warnings, bool is_optional = true);

/// Throws InputError, with the warnings that explain it, for a table that `lacks` something.
[[noreturn]] void refuse_selection(const TableBody& table, std::string_view lacks,
                                   const Diagnostics& warnings);

/// Sorts the levels, numbers first, so that the codes do not depend on the order of the rows.
void sort_levels(TypedColumn& column);

/// All that it takes to read the same column from another table.
[[nodiscard]] Variable variable_of(const TypedColumn& column);

}  // namespace posterity
