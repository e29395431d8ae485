// The quick way through the commonest cells, such as 12 and -0.25. It agrees with `read_cell`.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/parse_number.h"
#include "io/csv/fields.h"
#include "io/text/cells.h"

namespace posterity {

/// `read_plain_number` may look at this many bytes beyond the number's end.
inline constexpr int plain_number_overrun = 9;

/// Every whole number of so many digits is a double.
inline constexpr int most_exact_digits = 15;

inline constexpr auto powers_of_ten = [] {
  std::array<std::int64_t, most_exact_digits + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

/// 1, -1, 10, -10 and so on.
inline constexpr auto divisors = [] {
  std::array<double, 2 * powers_of_ten.size()> all{};
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i] = static_cast<double>(i % 2 == 0 ? powers_of_ten[i / 2] : -powers_of_ten[i / 2]);
  }
  return all;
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

inline CellKind kind_of_plain_number(const char* first, std::ptrdiff_t whole,
                                     std::ptrdiff_t decimals, char decimal) {
  using enum CellKind;
  // By arithmetic, since a column of three decimals would mispredict a branch.
  const int could_group = static_cast<int>(decimals == 3) & static_cast<int>(whole <= 3) &
                          static_cast<int>(*first != '0');
  const int sure = static_cast<int>(decimal == '.' ? point : comma);
  constexpr int to_unsure = static_cast<int>(unsure_point) - static_cast<int>(point);
  return decimals == 0 ? plain : static_cast<CellKind>(sure + to_unsure * could_group);
}

/// Reads a minus or none, digits, and perhaps `decimal` with more digits.
inline PlainNumber read_plain_number(const char* start, char decimal) {
  const int minus = *start == '-' ? 1 : 0;
  const char* first = start + minus;
  const std::uint64_t head = digit_word(first);
  std::ptrdiff_t whole = leading_digits(head);
  std::ptrdiff_t decimals = 0;
  std::uint64_t digits = 0;
  const char* end = nullptr;
  // Most numbers fit in one word once their mark is taken out.
  if (whole > 0 && whole < 8) [[likely]] {
    const bool has_mark = first[whole] == decimal;
    const std::uint64_t after = ~std::uint64_t{0} << (8 * whole);
    const std::uint64_t joined = has_mark ? head ^ ((head ^ digit_word(first + 1)) & after) : head;
    const unsigned count = leading_digits(joined);
    digits = value_of_digits(joined, count);
    end = first + count + (has_mark ? 1 : 0);
    decimals = count - whole;
    if (has_mark && decimals == 0) return {};
    if (count == 8) [[unlikely]] {
      end = take_digits(end, digits);
      decimals = end - first - whole - 1;
    }
  } else {
    if (whole == 0) return {};
    const char* mark = take_digits(first, digits);
    end = *mark == decimal ? take_digits(mark + 1, digits) : mark;
    if (end == mark + 1) return {};
    whole = mark - first;
    decimals = end == mark ? 0 : end - mark - 1;
  }

  double value = 0;
  if (whole + decimals <= most_exact_digits) [[likely]] {
    // Both are exact as doubles, so their quotient is rounded correctly.
    value = static_cast<double>(static_cast<std::int64_t>(digits)) / divisors[2 * decimals + minus];
  } else if (decimal != '.' || parse_number(start, end, value).ec != std::errc()) {
    return {};
  }
  return {{kind_of_plain_number(first, whole, decimals, decimal), value}, end};
}

}  // namespace posterity
