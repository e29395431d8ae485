// What a pass over a column met.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <string_view>

#include "posterity/matrix.h"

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

/// How a column's cells are written.
struct Tally {
  std::array<Index, num_cell_kinds> counts{};
  std::array<Index, num_cell_kinds> first_rows{};
  Index padded_digits = 0;          ///< The length of the longest whole number such as 0417.
  bool has_trailing_zeros = false;  ///< As in 3.10, but not in 3.0.

  void add(CellKind kind, Index row, Index times = 1) {
    Index& count = counts[static_cast<int>(kind)];
    if (count == 0) first_rows[static_cast<int>(kind)] = row;
    count += times;
  }
  /// `text` is a number of this kind.
  void note_zeros(CellKind kind, std::string_view text) {
    if (text.size() < 2) return;
    if (kind != CellKind::plain) {
      // Without a branch, which would go wrong at every tenth cell.
      const bool is_decimal = text[text.size() - 2] >= '0';
      const bool is_zero = text.back() == '0';
      has_trailing_zeros |= is_decimal && is_zero;
    } else if (text[0] == '0' && text[1] >= '0' && text[1] <= '9') {
      padded_digits = std::max(padded_digits, std::ssize(text));
    }
  }
  void add(const Tally& later) {
    for (int k = 0; k < num_cell_kinds; ++k) {
      add(static_cast<CellKind>(k), later.first_rows[k], later.counts[k]);
    }
    padded_digits = std::max(padded_digits, later.padded_digits);
    has_trailing_zeros = has_trailing_zeros || later.has_trailing_zeros;
  }
  [[nodiscard]] Index count(CellKind kind) const { return counts[static_cast<int>(kind)]; }
  [[nodiscard]] Index first_row(CellKind kind) const { return first_rows[static_cast<int>(kind)]; }
  [[nodiscard]] Index numbers() const {
    return std::reduce(counts.begin() + static_cast<int>(CellKind::plain), counts.end());
  }
  /// Whether the words, if any, are few enough to be slips in a column of numbers.
  [[nodiscard]] bool is_numeric() const { return numbers() >= 4 * count(CellKind::word); }
};

/// What some numbers come to, without the NaNs among them.
struct ValueRange {
  Index count = 0;
  double low = INFINITY;
  double high = -INFINITY;
  bool whole = true;

  void add(double value) {
    count += std::isnan(value) ? 0 : 1;
    low = std::min(low, value);
    high = std::max(high, value);
    whole = whole && !(std::abs(value - std::trunc(value)) > 0);
  }
  [[nodiscard]] static ValueRange of(std::span<const double> values);
};

/// From here on, different whole numbers can be the same double.
inline constexpr double least_inexact = 0x1p53;

}  // namespace posterity
