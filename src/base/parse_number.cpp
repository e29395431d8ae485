#include "base/parse_number.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace posterity {

std::from_chars_result parse_number(const char* first, const char* last, double& value) {
  const auto [end, error] = fast_float::from_chars(first, last, value);
  if (error == std::errc::invalid_argument) return {end, error};
  // Releases of fast_float differ in what they call out of range.
  const bool is_too_large = std::isinf(value) && std::any_of(first, end, is_digit);
  return {end, is_too_large ? std::errc::result_out_of_range : std::errc()};
}

}  // namespace posterity
