// Bayesian optimisation: from the trials so far, the ones to run next. See docs/suggest.md.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/errors.h"
#include "posterity/matrix.h"
#include "posterity/table.h"

namespace posterity {

/// The values that may be suggested for one input. Trials may lie outside it.
struct Range {
  std::string name;
  double low = 0;
  double high = 0;   ///< Equal to `low` for an input that is held there.
  bool log = false;  ///< Whether equal ratios count as equal steps.
  bool whole = false;
  /// For a category, which has none of the above. Its values are positions here.
  std::vector<std::string> levels = {};
  Index retired = 0;  ///< How many of the last levels occur in trials, but are not to be suggested.

  [[nodiscard]] bool is_category() const { return !levels.empty(); }
};

struct Trials {
  static constexpr Index max_inputs = 100;
  static constexpr Index max_levels = 200;  ///< Of all categories together.
  static constexpr Index max_rows = 100'000;
  static constexpr Index max_running = 500;

  std::vector<Range> ranges;
  Matrix inputs = {};                ///< Trials by ranges, in the order in which they were run.
  std::vector<double> results = {};  ///< NaN for a trial that is still running.
  std::string target = "result";     ///< What reports call the results.
};

enum class Goal : std::uint8_t { minimize, maximize };

/// What models the results: a Gaussian process, or the `objective` network.
enum class SuggestEngine : std::uint8_t { gp, pfn };

struct SuggestOptions {
  static constexpr int max_count = 100;
  static constexpr Index max_candidates = 1'000'000;

  Goal goal = Goal::minimize;
  /// Each suggestion takes the earlier ones as running, so they suit a parallel batch.
  int count = 1;
  /// Rows by ranges. If given, the suggestions are chosen among those that lie in the ranges.
  std::optional<MatrixView> candidates = std::nullopt;
  bool effects = false;  ///< Whether to work out the effect of each input.
  SuggestEngine engine = SuggestEngine::gp;
  std::uint64_t seed = 0;
  /// Leave empty to use every core. The answer does not depend on it.
  std::optional<int> threads = std::nullopt;
  /// Called now and then on the calling thread. What it throws ends the work.
  std::function<void()> poll = {};
};

/// What the finished trials say of the result of a new one, noise included. NaN without a model.
struct Forecast {
  double median = NAN;
  double low = NAN;  ///< The central 90% interval.
  double high = NAN;
  double chance = NAN;  ///< That it beats the best result so far.
};

struct Suggestion {
  std::vector<double> inputs;
  Forecast forecast = {};
  std::optional<Index> candidate = std::nullopt;  ///< Its row among the candidates.
};

/// How the forecast depends on one input.
struct Effect {
  /// Its total Sobol index for the median over the ranges. The inputs' shares sum to one.
  double share = 0;
  /// Values across its range, and the forecast for each with the other inputs as in the best trial.
  std::vector<double> values = {};
  std::vector<Forecast> forecasts = {};
};

struct Suggestions {
  std::vector<Suggestion> next;
  /// False if the results are too few or all equal, so that the suggestions only fill the space.
  bool is_modelled = false;
  std::optional<Index> best = std::nullopt;  ///< The trial with the best result.
  /// The trial whose repeat has the best median. Under noise it is a safer choice than `best`.
  std::optional<Index> recommended = std::nullopt;
  Forecast repeat = {};              ///< For a repeat of that trial.
  std::vector<Effect> effects = {};  ///< One for each input, if asked for and there is a model.
  Diagnostics warnings = {};
};

/// The trials with the greatest expected improvement. None repeats a trial or another suggestion
/// while there is an untried one. Throws InputError for an empty range, a value that its range's
/// kind cannot have, an infinite result, or a problem past the limits above.
[[nodiscard]] Suggestions suggest(const Trials& trials, const SuggestOptions& options = {});

/// A range as a user states it. What it leaves empty, the trials settle.
struct StatedRange {
  std::string name;
  double low = 0;
  double high = 0;
  std::optional<bool> log = std::nullopt;
  std::optional<bool> whole = std::nullopt;
  std::vector<std::string> levels = {};
};

/// Reads "NAME=A,B,C", or "NAME=LOW:HIGH" and then any of ":log", ":linear", ":whole" and ":real".
[[nodiscard]] StatedRange parse_range(std::string_view text);

/// Names match exactly, or else regardless of case and of what stands between words.
struct TrialChoice {
  std::string target;
  std::vector<StatedRange> ranges = {};   ///< Another input's range is that of its values.
  std::vector<std::string> columns = {};  ///< Leave empty for every number and category column.
  std::vector<std::string> ignore = {};
  std::vector<std::string> categories = {};  ///< Categories, even if written as numbers.
  Goal goal = Goal::minimize;  ///< It tells a failed trial's penalty from a code for missing.
};

struct TrialRows {
  Trials trials;
  std::optional<Matrix> candidates = std::nullopt;
  Diagnostics warnings = {};  ///< Every guess that was made, and every column left out.
  char decimal = '.';         ///< The decimal mark for results.
};

/// Either table may be null. Without trials the inputs are the candidates' columns, or else the
/// stated ranges. Throws InputError for an input's cell that is missing or cannot be read.
[[nodiscard]] TrialRows read_trials(const Table* trials, const TrialChoice& choice,
                                    const Table* candidates = nullptr);

/// What the reports below describe. It borrows its parts.
struct SuggestFindings {
  const Trials& trials;
  const SuggestOptions& options;
  const Suggestions& suggestions;
  std::string title = {};
  std::vector<std::string> warnings = {};
  /// Columns that say which candidates were chosen: each a name, and then a text for each
  /// suggestion.
  std::vector<std::vector<std::string>> labels = {};
};

[[nodiscard]] std::string summary_text(const SuggestFindings& findings);
[[nodiscard]] std::string summary_json(const SuggestFindings& findings);
/// A whole page with the suggestions, the progress and, if they were worked out, the effects.
[[nodiscard]] std::string report_html(const SuggestFindings& findings);

}  // namespace posterity
