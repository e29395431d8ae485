#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "posterity/data_set.h"

namespace posterity {

/// The classes of a user's prior need not be interchangeable. So `labels` that are all among its
/// numbers keep them, and the classes that the known rows lack stay possible. Gives those numbers,
/// "0", "1" and so on, or nothing for other labels and for a built-in prior.
[[nodiscard]] inline std::vector<std::string> own_classes(const PredictCard& model,
                                                          const std::vector<std::string>& labels) {
  if (model.prior != "own") return {};
  std::vector<std::string> all(model.max_classes);
  for (int k = 0; k < model.max_classes; ++k) all[k] = std::to_string(k);
  for (const std::string& label : labels) {
    if (std::ranges::find(all, label) == all.end()) return {};
  }
  return all;
}

}  // namespace posterity
