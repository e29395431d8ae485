// What the text of one cell means.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "table/tally.h"

namespace posterity {

/// Reads trimmed text. `decimal` decides only the value of the unsure kinds.
[[nodiscard]] Cell read_cell(std::string_view text, char decimal = '.');

/// The same for a number typed with `unit`, such as "12 mm" or "-$5". Unless `unit` is empty,
/// any number but 0 without it is a word.
[[nodiscard]] Cell read_cell(std::string_view text, char decimal, std::string_view unit);

/// Of a word in lower case.
[[nodiscard]] bool is_known_unit(std::string_view word);

/// The currency before a number or the unit after it; empty for any other text.
[[nodiscard]] std::string_view unit_of(std::string_view text);

/// For a first look at a file: a number with any unit is a number, and `missing` adds spellings.
[[nodiscard]] Cell glance_at(std::string_view text, std::span<const std::string> missing);

/// Whether the text starts like 2024-01-31, 31.1.24, 31 Jan, Jan 31, 2024 or 12:30.
[[nodiscard]] bool looks_like_date(std::string_view text);

}  // namespace posterity
