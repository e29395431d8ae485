// Tells measurements from the other things that tables hold.
#pragma once

#include <cstdint>

#include "io/text/types.h"

namespace posterity {

enum class Role : std::uint8_t { measurement, category, identifier, date, text, constant, empty };

struct Verdict {
  Role role = Role::measurement;
  /// What else a measurement may be, such as "identifiers"; empty if nothing suggests it.
  std::string_view doubt = {};
};

/// A column that counts 1, 2, 3 would split any cluster, but may well be what a target follows.
enum class Purpose : std::uint8_t { clustering, prediction };

/// Numbers get the role of a category if they are its codes.
[[nodiscard]] Verdict role_of_numbers(const TableBody& table, const TypedColumn& column,
                                      Purpose purpose);

/// For text or a category, which may have up to `max_levels`.
[[nodiscard]] Role role_of_levels(const TypedColumn& column, Index max_levels, Purpose purpose);

/// Whether it is stated or written as dates or times, or is whole years under that name.
[[nodiscard]] bool holds_times(const TypedColumn& column);

/// Whether the name ends in a word such as "label" or "class".
[[nodiscard]] bool names_classes(std::string_view name);

}  // namespace posterity
