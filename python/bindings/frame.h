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

/// The entries "columns" and "times", which describe the inputs of a fit for prediction.
inline py::dict inputs_dict(std::span<const Variable> inputs) {
  py::list columns;
  TimeInputs times;
  for (const Variable& v : inputs) {
    columns.append(to_tuple(v));
    if (v.is_time) times[v.name] = {v.day_first, v.offsets, v.zone};
  }
  return py::dict(py::arg("columns") = columns, py::arg("times") = times);
}

/// The reverse. "times" may be None.
inline std::vector<Variable> inputs_in(const py::dict& given) {
  std::vector<Variable> inputs = to_variables(given["columns"].cast<std::vector<VariableTuple>>());
  const auto times = given["times"].cast<std::optional<TimeInputs>>().value_or(TimeInputs());
  for (Variable& input : inputs) {
    const auto found = times.find(input.name);
    if (found == times.end()) continue;
    input.is_time = true;
    std::tie(input.day_first, input.offsets, input.zone) = found->second;
  }
  return inputs;
}

}  // namespace posterity::python
