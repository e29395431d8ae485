// Short ways to read a table from a string.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "commands/wording.h"
#include "posterity/table.h"

namespace posterity {

inline Measurements measure(const std::string& text, const ReadOptions& options = {},
                            const ColumnChoice& choice = {}) {
  return choose_columns(Table::parse(text, "t.csv", options), choice);
}

/// Row after row.
inline std::vector<double> values_of(const Measurements& data) {
  return {data.values.data(), data.values.data() + data.values.rows() * data.values.cols()};
}

inline std::string warnings_of(const Measurements& data) {
  std::string all;
  for (const Diagnostic& warning : data.warnings) all += warning.text(cli::as_flag) + '\n';
  return all;
}

/// The message with which `text` is refused.
inline std::string refusal(const std::string& text, const ReadOptions& options = {},
                           const ColumnChoice& choice = {}) {
  try {
    return "accepted: " + warnings_of(measure(text, options, choice));
  } catch (const InputError& error) {
    return std::string("refused: ") + error.diagnostic().text(cli::as_flag);
  }
}

inline auto holds(const std::vector<double>& values) {
  return testing::Pointwise(testing::NanSensitiveDoubleEq(), values);
}

/// Matches a text that has each of `parts`.
template <class... Parts>
auto says(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

}  // namespace posterity
