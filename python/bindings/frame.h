// A data frame as a Table, so that its columns are chosen by the same rules as a file's.
#pragma once

#include <pybind11/stl.h>

#include <map>
#include <tuple>

#include "arrays.h"
#include "posterity/schema.h"

namespace posterity::python {

/// For each column: its name, its `ColumnType`, its values, and the levels that they may point to.
using Frame = std::vector<std::tuple<std::string, int, Array<double>, py::list>>;

/// Messages call it "X". This needs the GIL.
inline Table to_table(const Frame& frame, const ReadOptions& options) {
  std::vector<Column> columns;
  for (const auto& [name, type, values, levels] : frame) {
    try {
      columns.push_back({name, static_cast<ColumnType>(type), to_vector(values),
                         levels.cast<std::vector<std::string>>()});
    } catch (const py::cast_error&) {
      throw InputError(
          {"encoding", "found text that is not Unicode.", {.source = "X", .column = name}});
    }
  }
  return Table::from_columns(std::move(columns), "X", options);
}

/// A name, a unit, the numbers that mean missing, a range, the levels, and whether a dash is zero.
using VariableTuple = std::tuple<std::string, std::string, std::vector<double>, double, double,
                                 std::vector<std::string>, bool>;

/// For each input that holds times, by name: whether the day comes first, if any cell needed that,
/// the offsets from UTC that its cells state, and its zone.
using TimeInputs =
    std::map<std::string, std::tuple<std::optional<bool>, std::vector<double>, std::string>>;

inline VariableTuple to_tuple(const Variable& v) {
  return {v.name, v.unit, v.missing_codes, v.low, v.high, v.levels, v.dash_is_zero};
}

inline std::vector<Variable> to_variables(const std::vector<VariableTuple>& tuples) {
  std::vector<Variable> variables;
  variables.reserve(tuples.size());
  for (const auto& [name, unit, codes, low, high, levels, dash_is_zero] : tuples) {
    variables.push_back({{name, unit, codes, low, high, '.', dash_is_zero}, levels});
  }
  return variables;
}

}  // namespace posterity::python
