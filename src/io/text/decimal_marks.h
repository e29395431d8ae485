// Settles whether 1,234 and 1.234 have a decimal mark or a thousands separator.
#pragma once

#include <span>

#include "io/text/types.h"

namespace posterity {

/// Sets the mark in each column's format from its tally, or else from a fit or the other columns.
/// A column whose mark cannot be known gets a fault.
void settle_decimal_marks(const TableBody& table, std::span<TypedColumn* const> columns,
                          Diagnostics& warnings);

/// The decimal mark for numbers that are added to the table.
[[nodiscard]] char prevailing_mark(const TableBody& table, std::span<const TypedColumn> columns);

}  // namespace posterity
