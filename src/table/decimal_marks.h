// Settles whether 1,234 and 1.234 have a decimal mark or a thousands separator.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "table/numbers.h"

namespace posterity {

/// Sets each column's decimal mark from its tally, or else from a fit or the other columns, and
/// returns whether that changes any value. Throws InputError where the mark cannot be known.
[[nodiscard]] bool settle_decimal_marks(const TableBody& table, std::span<ScannedColumn> columns,
                                        std::vector<std::string>& warnings);

/// The decimal mark for numbers that are added to the table.
[[nodiscard]] char prevailing_mark(const TableBody& table, std::span<const ScannedColumn> columns);

}  // namespace posterity
