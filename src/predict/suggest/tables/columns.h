// What the tables of trials, candidates and suggestions have in common.
#pragma once

#include <array>
#include <string>

#include "posterity/table.h"

namespace posterity::suggestion {

/// For a `Forecast`'s fields. Among trials they are no inputs, so that suggestions can be appended.
[[nodiscard]] inline std::array<std::string, 4> forecast_columns(const std::string& target) {
  return {target + "_median", target + "_low", target + "_high", "chance_of_best"};
}

/// Without the rows whose cells are all empty, which spreadsheets leave.
[[nodiscard]] Table without_blank_rows(const Table& table);

}  // namespace posterity::suggestion
