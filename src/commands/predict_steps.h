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

/// What the known rows tell of the new file's layout.
[[nodiscard]] inline ReadOptions reading_like(std::span<const Variable> inputs,
                                              ReadOptions reading) {
  for (const Variable& input : inputs) reading.expected_names.push_back(input.name);
  return reading;
}

/// The rows to predict.
struct NewFile {
  Table table;
  NewRows rows;
};

/// Reads the request's file of new rows, if it has one, and gives it to `read`. `known` is the
/// table of known rows, or null for a saved fit.
[[nodiscard]] std::optional<NewFile> read_new_file(
    const PredictRequest& request, std::span<const Variable> inputs,
    std::span<const Variable> targets, const Table* known, Warnings& warnings,
    const std::function<NewRows(const Table&)>& read);

/// Makes the request read tables as a saved fit's was read, and cross-validate only if it says so.
/// Throws InputError if it names other targets than the fit's.
void follow_saved_fit(PredictRequest& request, std::span<const Variable> targets,
                      std::span<const std::string> missing, bool keep_codes);

void predict_several(const PredictRequest& request, const Table& known,
                     std::span<const std::string> targets);
void predict_several(PredictRequest request, const JointPredictor& saved);

}  // namespace posterity::cli
