#include "predict/suggest/report/story.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "plot/json.h"

namespace posterity {
namespace suggestion {
namespace {

std::string range_text(const Range& range) {
  if (range.is_category()) {
    const auto open = std::span(range.levels).first(range.levels.size() - range.retired);
    return printable(fmt::format("{}", fmt::join(open, ", ")), 40);
  }
  if (range.low == range.high) return "held at " + value_text(range, range.low);
  return fmt::format("{} to {}{}{}", value_text(range, range.low), value_text(range, range.high),
                     range.whole ? ", whole" : "", range.log ? ", log scale" : "");
}

/// To two digits of the interval's width.
std::array<std::string, 2> forecast_texts(const Forecast& forecast) {
  const double resolution =
      std::min(forecast.high - forecast.low, 2 * (forecast.median - forecast.low)) / 10;
  const auto text = [&](double x) {
    return resolution > 0 ? rounded(x, resolution) : fmt::format("{:.6g}", x);
  };
  return {text(forecast.median), text(forecast.low) + " to " + text(forecast.high)};
}

nlohmann::json value_json(const Range& range, double value) {
  if (range.is_category()) return range.levels[static_cast<std::size_t>(value)];
  if (range.whole && value == std::floor(value) && std::abs(value) < 0x1p53)
    return static_cast<std::int64_t>(value);
  return value;
}

nlohmann::json inputs_json(const Trials& trials, std::span<const double> values) {
  nlohmann::json object;
  for (std::size_t j = 0; j < values.size(); ++j)
    object[trials.ranges[j].name] = value_json(trials.ranges[j], values[j]);
  return object;
}

nlohmann::json forecast_json(const Forecast& forecast) {
  return {{"median", forecast.median},
          {"low", forecast.low},
          {"high", forecast.high},
          {"chance_of_best", forecast.chance}};
}

nlohmann::json trial_json(const Trials& trials, std::optional<Index> row) {
  if (!row) return nullptr;
  return {{"row", *row},
          {"inputs", inputs_json(trials, trials.inputs.row(*row))},
          {"result", trials.results[*row]}};
}

nlohmann::json range_json(const Range& range) {
  if (range.is_category()) {
    return {{"name", range.name},
            {"levels", std::vector(range.levels.begin(), range.levels.end() - range.retired)}};
  }
  return {{"name", range.name},
          {"low", range.low},
          {"high", range.high},
          {"log", range.log},
          {"whole", range.whole}};
}

}  // namespace

std::string value_text(const Range& range, double value) {
  if (range.is_category()) return printable(range.levels[static_cast<std::size_t>(value)], 30);
  // A narrow range far from zero needs more digits.
  const double width = range.high - range.low;
  const double more =
      width > 0 && std::abs(value) > width ? std::log10(std::abs(value) / width) : 0;
  return fmt::format("{:.{}g}", value,
                     range.whole ? 16 : 6 + static_cast<int>(std::min(more, 10.0)));
}

std::string result_text(const SuggestFindings& findings, double value) {
  Range results{.low = HUGE_VAL, .high = -HUGE_VAL};
  for (const double y : findings.trials.results) {
    results.low = std::fmin(results.low, y);
    results.high = std::fmax(results.high, y);
  }
  return value_text(results, value);
}

Index count_finished(const Trials& trials) {
  return std::ranges::count_if(trials.results, [](double y) { return !std::isnan(y); });
}

std::string headline(const SuggestFindings& findings) {
  const Index count = std::ssize(findings.suggestions.next);
  return fmt::format("{} to {} {}",
                     count == 1 ? "The next trial" : fmt::format("The next {} trials", count),
                     findings.options.goal == Goal::minimize ? "minimize" : "maximize",
                     printable(findings.trials.target, 40));
}

std::string standing(const SuggestFindings& findings) {
  const auto& [trials, options, answer, title, warnings, labels] = findings;
  const Index finished = count_finished(trials);
  const Index running = std::ssize(trials.results) - finished;
  std::string text =
      fmt::format("{} finished{}.", counted(finished, "trial"),
                  running > 0 ? fmt::format(", and {} still running", with_commas(running)) : "");
  if (answer.best) {
    text += fmt::format(" The best result is {}, in trial {}.",
                        result_text(findings, trials.results[*answer.best]), *answer.best + 1);
  }
  if (finished == 0) return text + " The suggestions fill the space evenly.";
  if (!answer.is_modelled)
    return text + "\nThey do not yet show where to look, so the suggestions fill the space evenly.";
  if (answer.best && answer.recommended &&
      !std::ranges::equal(trials.inputs.row(*answer.best),
                          trials.inputs.row(*answer.recommended))) {
    const auto [median, interval] = forecast_texts(answer.repeat);
    text += fmt::format(
        "\nAllowing for noise, trial {} has the best inputs: a repeat should give about {} ({}).",
        *answer.recommended + 1, median, interval);
  }
  return text;
}

Grid suggestions_grid(const SuggestFindings& findings) {
  const Suggestions& answer = findings.suggestions;
  const std::vector<Range>& ranges = findings.trials.ranges;
  Grid grid{{findings.options.candidates ? "candidate" : "suggestion"}};
  for (const auto& label : findings.labels) grid[0].push_back(printable(label[0], 30));
  for (const Range& range : ranges) grid[0].push_back(printable(range.name, 30));
  if (answer.is_modelled)
    grid[0].insert(grid[0].end(), {"median", "90% interval", "chance of best"});
  for (const Suggestion& next : answer.next) {
    std::vector<std::string> row{
        std::to_string(next.candidate ? *next.candidate + 1 : std::ssize(grid))};
    for (const auto& label : findings.labels) row.push_back(printable(label[grid.size()], 30));
    for (std::size_t j = 0; j < ranges.size(); ++j)
      row.push_back(value_text(ranges[j], next.inputs[j]));
    if (answer.is_modelled) {
      const auto [median, interval] = forecast_texts(next.forecast);
      row.insert(row.end(), {median, interval, chance(next.forecast.chance)});
    }
    grid.push_back(std::move(row));
  }
  if (answer.next.size() >= ranges.size()) return grid;
  Grid turned(grid[0].size());
  for (const std::vector<std::string>& row : grid) {
    for (std::size_t j = 0; j < row.size(); ++j) turned[j].push_back(row[j]);
  }
  return turned;
}

Grid inputs_grid(const SuggestFindings& findings) {
  const auto& [trials, options, answer, title, warnings, labels] = findings;
  Grid grid{{"input", "range"}};
  if (answer.best) grid[0].emplace_back("best trial");
  if (!answer.effects.empty()) grid[0].emplace_back("share of effect");
  for (Index j = 0; j < std::ssize(trials.ranges); ++j) {
    const Range& range = trials.ranges[j];
    std::vector<std::string> row{printable(range.name, 30), range_text(range)};
    if (answer.best) row.push_back(value_text(range, trials.inputs(*answer.best, j)));
    if (!answer.effects.empty()) row.push_back(percent(answer.effects[j].share));
    grid.push_back(std::move(row));
  }
  return grid;
}

}  // namespace suggestion

std::string summary_text(const SuggestFindings& findings) {
  using namespace suggestion;
  return fmt::format("{}\n{}\n{}{}", headline(findings), standing(findings),
                     lay_out(suggestions_grid(findings)), lay_out(inputs_grid(findings)));
}

std::string summary_json(const SuggestFindings& findings) {
  using namespace suggestion;
  const auto& [trials, options, answer, title, warnings, labels] = findings;
  const Index finished = count_finished(trials);
  nlohmann::json json{{"target", trials.target},
                      {"goal", options.goal == Goal::minimize ? "minimize" : "maximize"},
                      {"engine", !answer.is_modelled                   ? "design"
                                 : options.engine == SuggestEngine::gp ? "gp"
                                                                       : "pfn"},
                      {"finished", finished},
                      {"running", std::ssize(trials.results) - finished},
                      {"best", trial_json(trials, answer.best)},
                      {"recommended", trial_json(trials, answer.recommended)},
                      {"warnings", warnings}};
  if (answer.recommended) json["recommended"]["forecast"] = forecast_json(answer.repeat);
  for (const Range& range : trials.ranges) json["ranges"].push_back(range_json(range));
  for (const Suggestion& next : answer.next) {
    json["suggestions"].push_back(inputs_json(trials, next.inputs));
    json["forecasts"].push_back(forecast_json(next.forecast));
    if (next.candidate) json["candidates"].push_back(*next.candidate);
  }
  for (std::size_t j = 0; j < answer.effects.size(); ++j)
    json["effects"][trials.ranges[j].name] = answer.effects[j].share;
  return dump(json) + '\n';
}

}  // namespace posterity
