// Which spellings of a category are one level, and which are none.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "table/body.h"

namespace posterity {

enum class LetterCase : std::uint8_t { ignored, kept };

/// The same for all spellings of one level: those that differ in spaces, and 1 and 1.0. It differs
/// for 3.1 and 3.10, and for 417 and 0417.
[[nodiscard]] std::string level_key(std::string_view text,
                                    LetterCase letters = LetterCase::ignored);

/// Whether the user named the text, or its number, as a spelling of missing.
[[nodiscard]] bool is_declared_missing(std::string_view text, const ReadOptions& options);
/// Whether the text is a usual spelling of missing, and no word such as "None" or "Na".
[[nodiscard]] bool spells_missing(std::string_view text);

/// Makes levels of the spellings of a column of `table`. Case is kept in any event where the column
/// shows that it has a meaning. The levels of a declared category stay as they are.
void merge_spellings(const TableBody& table, Column& column, LetterCase letters,
                     Diagnostics& warnings);

}  // namespace posterity
