// Totals and notes below a table.
#pragma once

#include "table/body.h"

namespace posterity {

/// Cuts off the last `count` lines, and the blank ones after them.
void drop_last_lines(std::string& text, Index count);

/// Cuts off what is evidently a footer, with a warning, and warns of a last row that may be one.
/// The rows start at the offset `first_row`.
void drop_footer(TableBody& table, std::size_t first_row);

/// For a fault in the line at `offset`: a sentence on --skip-footer if that is near the end.
[[nodiscard]] std::string footer_advice(const TableBody& table, std::size_t offset);

/// Whether a last line that starts with `label`, such as "Average", may be taken for a footer.
[[nodiscard]] bool names_summary(std::string_view label);

}  // namespace posterity
