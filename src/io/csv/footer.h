// Notes below a table.
#pragma once

#include "io/csv/text_table.h"

namespace posterity {

/// Cuts off the last `count` lines, and the blank ones after them.
void drop_last_lines(std::string& text, Index count);

/// Cuts off the last lines that cannot be rows, with a warning. The rows
/// start at the offset `first_row`.
void drop_notes(TextTable& table, std::size_t first_row);

/// From the line at `offset` to the last that is not blank.
[[nodiscard]] Index lines_from(std::string_view text, std::size_t offset);

/// For a fault in the line at `offset`: advice to skip it, if it is near the end.
void advise_on_footer(const TextTable& table, std::size_t offset, Diagnostic& fault);

}  // namespace posterity
