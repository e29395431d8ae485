// The columns that a table of suggestions has after the inputs and the empty target.
#pragma once

#include <array>
#include <string>

namespace posterity::suggestion {

/// For a `Forecast`'s fields. Among trials they are no inputs, so that suggestions can be appended.
[[nodiscard]] inline std::array<std::string, 4> forecast_columns(const std::string& target) {
  return {target + "_median", target + "_low", target + "_high", "chance_of_best"};
}

}  // namespace posterity::suggestion
