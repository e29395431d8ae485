#pragma once

#include <charconv>
#include <concepts>

namespace posterity {

/// `std::from_chars`, which libc++ lacks for doubles before its release 20. A number that is too
/// small becomes 0. One that is too large becomes infinite, with `result_out_of_range`.
std::from_chars_result parse_number(const char* first, const char* last, double& value);

template <std::integral Integer>
std::from_chars_result parse_number(const char* first, const char* last, Integer& value) {
  return std::from_chars(first, last, value);
}

}  // namespace posterity
