// From delimited text to a table: its layout, its rows, and what among them is no row.
#pragma once

#include "io/csv/text_table.h"

namespace posterity {

/// Throws InputError for options that no table can have.
void check_read_options(const ReadOptions& options);

/// Finds the table in `text`, which is UTF-8 and has about `lines` lines, each ending with a line
/// feed. It may have no rows. Throws InputError if it is malformed.
[[nodiscard]] std::shared_ptr<TextTable> find_grid(std::string text, Index lines,
                                                   std::string source, const ReadOptions& options);

}  // namespace posterity
