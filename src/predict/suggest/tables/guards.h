// Catching what a table of trials, or a stated range, does not mean.
#pragma once

#include "io/text/types.h"
#include "posterity/suggest.h"

namespace posterity::suggestion {

/// The names of the `columns` that number the trials, their batches or their repeats. Throws
/// InputError for one that counts the rows under a name that may be an input's. `stated` are the
/// other inputs.
[[nodiscard]] std::vector<std::string> find_counters(std::span<const TypedColumn> columns,
                                                     std::span<const TypedColumn* const> stated,
                                                     const TableBody& table);

/// Throws InputError for levels that were meant as the ends of a range, such as "0-1", or "0,1" for
/// a column of other numbers. `table` may be null.
void check_levels(const StatedRange& stated, const TableBody* table);

}  // namespace posterity::suggestion
