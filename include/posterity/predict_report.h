// Predictions for people to read: as text, as a plot, and as a page.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "posterity/answers.h"
#include "posterity/schema.h"

namespace posterity {

/// A predictor with the rows that it read, and whatever else is at hand. It borrows all of them.
struct PredictFindings {
  const PredictModel& model;
  const KnownRows& known;
  const Predictor& predictor;
  PredictEngine engine = PredictEngine::pfn;
  /// Both or neither. The answers have the default levels.
  const NewRows* rows = nullptr;
  const Answers* answers = nullptr;
  const Validation* validation = nullptr;
  std::string title = {};  ///< Usually the new file's name.
  std::vector<std::string> warnings = {};
  /// For the predictions that the plots ask for.
  std::optional<int> threads = std::nullopt;
  std::function<void()> poll = {};
  /// Of the new rows, from `explain` and from `sample_jointly`.
  const Explanation* explanation = nullptr;
  const Matrix* draws = nullptr;
};

// Each function throws InputError if the parts of `findings` do not fit together. Names and levels
// are only ever shown as text, and the result's size does not grow with the tables'.

/// The task, the first answers and the scores, for a terminal 100 characters wide.
[[nodiscard]] std::string summary_text(const PredictFindings& findings);

/// One SVG image of the prediction along the input that moves it most.
[[nodiscard]] std::string plot_svg(const PredictFindings& findings);

/// An HTML element whose styles touch nothing outside it, for a notebook.
[[nodiscard]] std::string summary_html(const PredictFindings& findings);

/// A whole page with no script and no outside resource.
[[nodiscard]] std::string report_html(const PredictFindings& findings);

}  // namespace posterity
