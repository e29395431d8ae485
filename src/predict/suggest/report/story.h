// What the summary and the page say, in plain text.
#pragma once

#include "plot/wording.h"
#include "posterity/suggest.h"

namespace posterity::suggestion {

/// A level, or a number with up to six digits.
[[nodiscard]] std::string value_text(const Range& range, double value);
/// With as many digits as tell the results apart.
[[nodiscard]] std::string result_text(const SuggestFindings& findings, double value);

[[nodiscard]] Index count_finished(const Trials& trials);
[[nodiscard]] std::string headline(const SuggestFindings& findings);
/// The best result so far, and where the model expects the best if that is elsewhere.
[[nodiscard]] std::string standing(const SuggestFindings& findings);
/// A column for each suggestion where they are fewer than the inputs, and otherwise a row.
[[nodiscard]] Grid suggestions_grid(const SuggestFindings& findings);
/// Each input's range, its value in the best trial and, if known, its share of the effect.
[[nodiscard]] Grid inputs_grid(const SuggestFindings& findings);

}  // namespace posterity::suggestion
