// Diagnostics in the words of Python.
#pragma once

#include <algorithm>
#include <string>

#include "base/text.h"
#include "posterity/errors.h"

namespace posterity::python {

/// `keep_codes=True` or `missing=["n.a."]`. It is empty for what only a file or the command has.
inline std::string as_parameter(const Setting& setting) {
  const auto& [option, value] = setting;
  if (is_one_of(option, "encoding separator decimal header skip skip_footer sheet task")) return "";
  const std::string name = option == "num_clusters" ? "n_clusters"
                           : option == "weights"    ? "sample_weight"
                                                    : option;
  if (value.empty()) return '`' + name + '`';
  if (is_one_of(option, "missing columns ignore categories"))
    return name + "=[" + in_quotes(value) + ']';
  if (value == "true" || value == "false") return name + (value == "true" ? "=True" : "=False");
  return name + '=' + (std::ranges::all_of(value, is_digit) ? value : in_quotes(value));
}

inline std::vector<std::string> worded(const Diagnostics& warnings) {
  return texts_of(warnings, as_parameter);
}

}  // namespace posterity::python
