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

struct Verdict {
  Role role = Role::measurement;
  /// What else a measurement may be, such as "identifiers"; empty if nothing suggests it.
  std::string_view doubt = {};
};

/// A column that counts 1, 2, 3 would split any cluster, but may well be what a target follows.
enum class Purpose : std::uint8_t { clustering, prediction };

/// The role of a column of mostly numbers, whose values are column `j` of `values`.
[[nodiscard]] Verdict role_of_numbers(const TableBody& table, const ScannedColumn& column,
                                      const Sample& sample, MatrixView values, Index j,
                                      Purpose purpose = Purpose::clustering);

/// Whether the name ends in a word such as "label" or "class".
[[nodiscard]] bool names_classes(std::string_view name);

/// The role of a column of words, given its levels if they are few.
[[nodiscard]] Role role_of_words(const Sample& sample, const std::optional<Category>& category);

}  // namespace posterity
