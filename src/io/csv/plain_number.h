// The quick way through the commonest cells, such as 12 and -0.25. It agrees with `read_cell`.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "io/csv/fields.h"
#include "io/text/cells.h"

namespace posterity {

/// `read_plain_number` may look at this many bytes beyond the number's end.
inline constexpr int plain_number_overrun = 9;

inline constexpr auto powers_of_ten = [] {
  std::array<std::int64_t, 19> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

/// Eight bytes of text in one word, in which each digit has its value. A loop over single digits
/// would mispredict at every cell.
inline std::uint64_t digit_word(const char* at) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word ^ (every_byte * '0');
}

inline unsigned leading_digits(std::uint64_t word) {
  // Only the bytes 0 to 9 stay below 0x80 when 0x76 is added.
  return std::countr_zero((word | (word + every_byte * 0x76)) & (every_byte * 0x80)) / 8;
}

inline std::uint64_t value_of_digits(std::uint64_t word, unsigned count) {
  word = word << (32 - 4 * count) << (32 - 4 * count);  // What is no digit falls out.
  word = (word * 10 + (word >> 8U)) & 0x00FF00FF00FF00FFU;
  word = (word * 100 + (word >> 16U)) & 0x0000FFFF0000FFFFU;
  return (word * 10'000 + (word >> 32U)) & 0xFFFFFFFFU;
}

/// Appends the digits at `at` to `number`, which may wrap around, and returns their end.
inline const char* take_digits(const char* at, std::uint64_t& number) {
  for (unsigned count = 8; count == 8; at += count) {
    const std::uint64_t word = digit_word(at);
    count = leading_digits(word);
    number = number * powers_of_ten[count] + value_of_digits(word, count);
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
  const std::uint64_t head = digit_word(first);
  const char* mark = first + leading_digits(head);
  const char* end = nullptr;
  std::uint64_t digits = 0;
  if (*mark == decimal && mark < first + 8) {
    // Most numbers fit in one word once their mark is taken out.
    const std::uint64_t before = (std::uint64_t{1} << (8 * (mark - first))) - 1;
    const std::uint64_t joined = (head & before) | (digit_word(first + 1) & ~before);
    const unsigned count = leading_digits(joined);
    digits = value_of_digits(joined, count);
    end = first + count + 1;
    if (count == 8) end = take_digits(end, digits);
  } else {
    mark = take_digits(first, digits);
    end = *mark == decimal ? take_digits(mark + 1, digits) : mark;
  }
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
  // By arithmetic, since a column of three decimals would mispredict a branch.
  const int could_group = static_cast<int>(decimals == 3) & static_cast<int>(whole <= 3) &
                          static_cast<int>(*first != '0');
  const int sure = static_cast<int>(decimal == '.' ? point : comma);
  constexpr int to_unsure = static_cast<int>(unsure_point) - static_cast<int>(point);
  return {{decimals == 0 ? plain : static_cast<CellKind>(sure + to_unsure * could_group), value},
          end};
}

}  // namespace posterity
