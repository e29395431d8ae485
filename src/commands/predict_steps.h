// What `predict` does alike for one target and for several.
#pragma once

#include <algorithm>

#include "commands/commands.h"
#include "commands/steps.h"
#include "posterity/several_targets.h"

namespace posterity::cli {

/// Prints each warning as it comes, and keeps them all for the results.
class Warnings {
 public:
  /// Warnings about a file say which, since there are two.
  void add(Diagnostics warnings, const std::string& file = "") {
    for (Diagnostic& warning : warnings) {
      warning.place.source = file;
      all_.push_back(warning.text(as_flag));
    }
    print_warnings(warnings);
  }

  [[nodiscard]] const std::vector<std::string>& all() const { return all_; }

 private:
  std::vector<std::string> all_;
};

[[nodiscard]] inline std::string file_name(const std::string& source) {
  return std::filesystem::path(source).filename();
}

/// What the known rows tell of the new file's layout.
[[nodiscard]] inline ReadOptions reading_like(std::span<const Variable> inputs,
                                              ReadOptions reading) {
  for (const Variable& input : inputs) reading.expected_names.push_back(input.name);
  return reading;
}

/// The names in the list that --target gives. A column whose own name has commas stays whole.
[[nodiscard]] std::vector<std::string> split_targets(const std::string& list, const Table& table);

void predict_several(const PredictRequest& request, const Table& known,
                     std::span<const std::string> targets);
void predict_several(PredictRequest request, const JointPredictor& saved);

}  // namespace posterity::cli
