#pragma once

#include <span>
#include <string>

#include "posterity/table.h"

namespace posterity {

/// Throws InputError if a sheet cannot take so many rows below a header, or so many columns.
void check_sheet_size(Index rows, Index columns);

/// An .xlsx file of one sheet. Text stays text, and so is never a formula.
[[nodiscard]] std::string workbook_of(std::span<const Column> columns);

}  // namespace posterity
