// Numbers beyond what one cell shows: those of accounts, durations and labelled scales.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/text/cells.h"
#include "posterity/table.h"

namespace posterity {

/// The unit of cells such as 26:05:09, which are read as seconds. 5:09 is minutes and seconds.
inline constexpr std::string_view duration_unit = "h:m:s";

/// Reads a cell of a column that is known to hold numbers in this format. (5.00) and 5.00- are
/// negative, and "7 - Very much" is 7.
[[nodiscard]] Cell read_number(std::string_view text, const NumberColumn& format);

/// The unit, the decimal mark and the meaning of a dash that make most of these spellings numbers.
[[nodiscard]] NumberColumn guess_notation(std::span<const std::string> spellings,
                                          std::optional<char> decimal);

/// The 7 of "7 - Very much", "7=Very much", "7 (Very much)", "7 Very much" or "Very much (7)".
[[nodiscard]] std::optional<double> read_labelled(std::string_view text);

/// Whether the text could as well be a level as a number: "1 - Married" or "(2)".
[[nodiscard]] bool is_numbered_label(std::string_view text);

/// Whether it says on which side of a number a value lies: "<0.8", "3+" or "5 or more".
[[nodiscard]] bool is_bound(std::string_view text);

/// 1 for true or yes and 0 for false or no, in any of their usual spellings.
[[nodiscard]] std::optional<int> read_flag(std::string_view text);

}  // namespace posterity
