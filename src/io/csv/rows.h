// Finds where each row starts, and holds it to the table's width.
#pragma once

#include "io/csv/text_table.h"

namespace posterity {

/// Fills in `row_starts` from the offset `start` on, where the text has about `lines` lines. Throws
/// InputError for a ragged row, an open quote, or a row that is past the limits.
void index_rows(TextTable& table, std::size_t start, Index lines);

/// Throws InputError if the record between these offsets is too long.
void check_record_size(const TextTable& table, std::size_t start, std::size_t end);

}  // namespace posterity
