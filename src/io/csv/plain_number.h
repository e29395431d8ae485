// The quick way through the commonest cells, such as 12 and -0.25. It agrees with `read_cell`.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "io/text/cells.h"

namespace posterity {

/// `read_plain_number` may look at this many bytes beyond the number's end.
inline constexpr int plain_number_overrun = 8;

inline constexpr auto powers_of_ten = [] {
  std::array<std::int64_t, 19> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

/// Appends the digits at `at` to `number`, which may wrap around, and returns their end. It takes
/// eight at a time in one word, since a loop over single digits would mispredict at every cell.
inline const char* take_digits(const char* at, std::uint64_t& number) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t ones = 0x0101010101010101;
  for (unsigned count = 8; count == 8; at += count) {
    std::uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    word ^= ones * '0';
    // Only the bytes 0 to 9 stay below 0x80 when 0x76 is added.
    count = std::countr_zero((word | (word + ones * 0x76)) & (ones * 0x80)) / 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);  // What is no digit falls out.
    word = (word * 10 + (word >> 8U)) & 0x00FF00FF00FF00FFU;
    word = (word * 100 + (word >> 16U)) & 0x0000FFFF0000FFFFU;
    word = (word * 10'000 + (word >> 32U)) & 0xFFFFFFFFU;
    number = number * powers_of_ten[count] + word;
  }
  return at;
}

struct PlainNumber {
  Cell cell = {};
  const char* end = nullptr;  ///< Null if the text does not start with such a number.
};

/// Reads a minus or none, digits, and perhaps `decimal` with more digits.
inline PlainNumber read_plain_number(const char* start, char decimal) {
  const int minus = *start == '-' ? 1 : 0;
  const char* first = start + minus;
  std::uint64_t digits = 0;
  const char* mark = take_digits(first, digits);
  const char* end = *mark == decimal ? take_digits(mark + 1, digits) : mark;
  const std::ptrdiff_t whole = mark - first;
  const std::ptrdiff_t decimals = end == mark ? 0 : end - mark - 1;
  if (whole == 0 || end == mark + 1) return {};

  double value = 0;
  if (whole + decimals < std::ssize(powers_of_ten) && digits < (std::uint64_t{1} << 53U)) {
    // Both are exact as doubles, so their quotient is rounded correctly.
    value = static_cast<double>(static_cast<std::int64_t>(digits)) /
            static_cast<double>(powers_of_ten[decimals] * (1 - 2 * minus));
  } else if (decimal != '.' || std::from_chars(start, end, value).ec != std::errc()) {
    return {};
  }
  using enum CellKind;
  const bool could_group = decimals == 3 && whole <= 3 && *first != '0';
  const CellKind sure = decimal == '.' ? point : comma;
  const CellKind unsure = decimal == '.' ? unsure_point : unsure_comma;
  return {{decimals == 0 ? plain : could_group ? unsure : sure, value}, end};
}

}  // namespace posterity
