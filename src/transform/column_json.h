// How a saved fit, of clusters or of a post-hoc method, remembers the way a column was written.
#pragma once

#include "base/json.h"
#include "posterity/table.h"

namespace posterity {

/// All but its name. An unknown range is written as null.
inline nlohmann::json column_format_json(const NumberColumn& column) {
  return {{"unit", column.unit},
          {"missing_codes", column.missing_codes},
          {"low", column.low},
          {"high", column.high},
          {"decimal_comma", column.decimal == ','},
          {"dash_is_zero", column.dash_is_zero}};
}

inline NumberColumn read_column_format(std::string name, const nlohmann::json& stored) {
  NumberColumn column{std::move(name)};
  stored.at("unit").get_to(column.unit);
  stored.at("missing_codes").get_to(column.missing_codes);
  if (!stored.at("low").is_null()) stored.at("low").get_to(column.low);
  if (!stored.at("high").is_null()) stored.at("high").get_to(column.high);
  column.decimal = stored.at("decimal_comma").get<bool>() ? ',' : '.';
  column.dash_is_zero = stored.value("dash_is_zero", false);
  return column;
}

}  // namespace posterity
