#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/text.h"

namespace posterity {

/// Letters beyond ASCII stay as they are.
[[nodiscard]] inline std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), to_lower);
  return lower;
}

}  // namespace posterity
