// Diagnostics in the words of the command.
#pragma once

#include <algorithm>
#include <string>

#include "base/text.h"
#include "posterity/errors.h"

namespace posterity::cli {

/// `--keep-codes`, `--skip 2` or `--missing "n.a."`.
[[nodiscard]] inline std::string as_flag(const Setting& setting) {
  const auto& [option, value] = setting;
  std::string flag = option == "num_clusters"   ? "clusters"
                     : option == "start_labels" ? "start"
                     : option == "y_std"        ? "y_sd"
                                                : option;
  std::ranges::replace(flag, '_', '-');
  const bool takes_text = is_one_of(option, "missing columns ignore categories sheet range");
  if (takes_text && !value.empty()) return "--" + flag + ' ' + in_quotes(value);
  if (value == "false") return "--no-" + flag;
  return "--" + flag + (value.empty() || value == "true" ? "" : ' ' + value);
}

}  // namespace posterity::cli
