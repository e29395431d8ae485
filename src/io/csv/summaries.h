// Totals, subtotals and averages among the rows. A label only raises the question; the row's
// numbers must agree with those of the rows that it would sum up.
#pragma once

#include "io/csv/text_table.h"

namespace posterity {

/// The word by which a label such as "Grand Total" names a summary, in lower case; else empty.
[[nodiscard]] std::string summary_word(std::string_view label);

/// Removes such rows, with a warning. Throws InputError for a total that agrees with nothing, but
/// lies beyond all the other rows.
void drop_summaries(TextTable& table);

}  // namespace posterity
