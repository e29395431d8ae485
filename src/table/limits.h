// The most that a table may hold, beside Table::max_rows and Table::max_columns. docs/limits.md
// lists them.
#pragma once

#include <fmt/format.h>

#include <string_view>

#include "base/files.h"
#include "posterity/table.h"

namespace posterity {

inline constexpr std::size_t max_table_bytes = 8 * gibibyte;
/// Of a line, of a row whose quotes span several, and so of a field.
inline constexpr std::size_t max_row_bytes = 16 * mebibyte;
/// An empty cell takes one byte in a file and eight in memory, so the bytes alone are no bound.
inline constexpr Index max_table_cells = 1'000'000'000;

/// Throws InputError. `most` is the limit with its unit, such as "10,000 columns".
[[noreturn]] inline void refuse_more_than(std::string_view most, Place place) {
  throw InputError({"past_limit",
                    fmt::format("found more than {}, which is the most that can be read.", most),
                    std::move(place)});
}

[[noreturn]] inline void refuse_long_row(Place place) {
  refuse_more_than(fmt::format("{} MiB in one row", max_row_bytes / mebibyte), std::move(place));
}

/// Throws InputError, naming `source`, for a table past the limits on rows, columns or cells.
void check_table_size(Index rows, Index columns, const std::string& source);

}  // namespace posterity
