// Tells measurements from the other things that tables hold.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "table/numbers.h"

namespace posterity {

enum class Role : std::uint8_t { measurement, category, identifier, date, text, constant, empty };

/// One column's trimmed cells, from rows spread evenly over the table.
using Sample = std::vector<std::string_view>;

[[nodiscard]] std::vector<Sample> sample_columns(const TableBody& table);

/// How to read the column as numbers, with the tally of its sample.
[[nodiscard]] ScannedColumn preview(const TableBody& table, Index position, const Sample& sample);

/// The role of a column of mostly numbers, whose values are column `j` of `values`.
[[nodiscard]] Role role_of_numbers(const TableBody& table, const ScannedColumn& column,
                                   const Sample& sample, MatrixView values, Index j);

/// The role of a column of words, given its levels if they are few.
[[nodiscard]] Role role_of_words(const Sample& sample, const std::optional<Category>& category);

/// The columns at rising `positions` as categories; empty for one with more than `max_levels`.
[[nodiscard]] std::vector<std::optional<Category>> read_categories(const TableBody& table,
                                                                   std::span<const Index> positions,
                                                                   Index max_levels);

}  // namespace posterity
