// What the text of one cell means.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

namespace posterity {

/// The kinds from `plain` on are numbers, told apart by what they reveal about the decimal mark.
enum class CellKind : std::uint8_t {
  missing,
  word,
  infinite,      ///< Or too large for a double.
  plain,         ///< 12 or 1 234
  point,         ///< 1.5 or 1,234,567
  comma,         ///< 1,5 or 1.234,5
  unsure_point,  ///< 1.234
  unsure_comma,  ///< 1,234
};
inline constexpr int num_cell_kinds = 8;

struct Cell {
  CellKind kind = CellKind::missing;
  double value = std::numeric_limits<double>::quiet_NaN();

  [[nodiscard]] bool is_number() const { return kind >= CellKind::plain; }
};

/// Drops non-breaking and thin spaces too.
[[nodiscard]] std::string_view trim_any_space(std::string_view text);

/// Reads trimmed text. `decimal` decides only the value of the unsure kinds.
[[nodiscard]] Cell read_cell(std::string_view text, char decimal = '.');

/// The same for a number typed with `unit`, such as "12 mm" or "-$5". Unless `unit` is empty,
/// any number but 0 without it is a word.
[[nodiscard]] Cell read_cell(std::string_view text, char decimal, std::string_view unit);

/// The currency sign before a number or the unit after it; empty for any other text.
[[nodiscard]] std::string_view unit_of(std::string_view text);

/// For a first look at a file: a number with any unit is a number, and `missing` adds spellings.
[[nodiscard]] Cell glance_at(std::string_view text, std::span<const std::string> missing);

/// Whether the text starts like 2024-01-31, 31.1.24, 31 Jan, Jan 31, 2024 or 12:30.
[[nodiscard]] bool looks_like_date(std::string_view text);

}  // namespace posterity
