// The report of `suggest` as HTML.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "plot/html.h"
#include "plot/svg.h"
#include "predict/suggest/report/story.h"
#include "predict/suggest/space.h"

namespace posterity {
namespace suggestion {
namespace {

constexpr Index max_dots = 1000;
constexpr Index max_effects_shown = 24;

std::string_view model_colour() { return colour_of(0); }
std::string_view next_colour() { return colour_of(1); }
std::string_view best_colour() { return colour_of(2); }
std::string_view trial_colour() { return colour_of(9); }

/// The axis of results. It is logarithmic where a few large ones would flatten all the others.
class ResultAxis {
 public:
  ResultAxis(const SuggestFindings& findings, double bottom, double top) {
    std::vector<double> results = findings.trials.results;
    std::erase_if(results, [](double y) { return std::isnan(y); });
    std::ranges::sort(results);
    is_log_ = findings.options.goal == Goal::minimize && results.front() > 0 &&
              results.back() > 100 * results.front() &&
              results.back() > 10 * results[results.size() / 2];
    Extent seen;
    seen.add(place(results.front()));
    seen.add(place(results.back()));
    // Forecasts may widen it, but not so far that the results vanish.
    Extent shown = seen;
    const double room = seen.high - seen.low;
    for (const Suggestion& next : findings.suggestions.next) {
      for (const double y : {next.forecast.low, next.forecast.high}) {
        if (!std::isnan(y) && (!is_log_ || y > 0))
          shown.add(std::clamp(place(y), seen.low - room, seen.high + room));
      }
    }
    axis_ = shown.axis(0.05, bottom, top, is_log_ ? std::optional(0.0) : std::nullopt);
  }

  [[nodiscard]] const Axis& axis() const { return axis_; }
  [[nodiscard]] double operator()(double result) const { return axis_(place(result)); }

 private:
  [[nodiscard]] double place(double y) const {
    return is_log_ ? std::log10(std::max(y, 1e-300)) : y;
  }

  bool is_log_ = false;
  Axis axis_;
};

std::string whisker(double x, const Forecast& forecast, const ResultAxis& y,
                    std::string_view colour) {
  return bar(x - 1, y(forecast.high), 2, y(forecast.low) - y(forecast.high), colour) +
         dot(x, y(forecast.median), 4, colour, 1);
}

std::string stroke(const std::string& path, std::string_view colour) {
  return fmt::format("<path d='M{}' fill='none' stroke='{}' stroke-width='2'/>", path, colour);
}

std::string key(std::initializer_list<std::pair<std::string_view, std::string_view>> entries) {
  std::string html = "<p class='key'>";
  for (const auto& [name, colour] : entries)
    html +=
        fmt::format("<span><span class='dot' style='background:{}'></span>{}</span>", colour, name);
  return html + "</p>";
}

std::string progress(const SuggestFindings& findings) {
  constexpr double width = 1000;
  constexpr double height = 320;
  const std::vector<double>& results = findings.trials.results;
  const std::vector<Suggestion>& next = findings.suggestions.next;
  const Index count = std::ssize(results);
  const ResultAxis y(findings, height - 44, 10);
  const Axis x{0.25, static_cast<double>(count + std::max<Index>(std::ssize(next), 1)) + 0.75,
               34 + label_width(y.axis()), width - 10};
  std::string dots;
  std::string line;
  double best = NAN;
  for (Index i = 0; i < count; ++i) {
    if (std::isnan(results[i])) continue;
    const double at = x(static_cast<double>(i + 1));
    const bool is_record =
        !(findings.options.goal == Goal::minimize ? results[i] >= best : results[i] <= best);
    if (is_record) {
      best = results[i];
      line +=
          fmt::format(fmt::runtime(line.empty() ? "{:.1f} {:.1f}" : "H{:.1f}V{:.1f}"), at, y(best));
    }
    if (i % (count / max_dots + 1) == 0)
      dots += dot(at, y(results[i]), 3.5, is_record ? best_colour() : trial_colour(),
                  is_record ? 1 : 0.6);
  }
  line += fmt::format("H{:.1f}", x.end);
  for (Index k = 0; k < std::ssize(next) && findings.suggestions.is_modelled; ++k)
    dots += whisker(x(static_cast<double>(count + k + 1)), next[k].forecast, y, next_colour());
  return heading("Progress",
                 "Each result, in the order of the table. A suggestion shows its median and 90% "
                 "interval, which may run past the edge.") +
         key({{"trial", trial_colour()},
              {"best so far", best_colour()},
              {"suggestion", next_colour()}}) +
         "<div class='lone'>" + open_svg(width, height, "The results, trial by trial") +
         frame(x, {"trial"}, y.axis(), {findings.trials.target}) + stroke(line, best_colour()) +
         dots + "</svg></div>\n";
}

std::string band(const Effect& effect, const std::function<double(double)>& x,
                 const ResultAxis& y) {
  const auto trace = [&](double Forecast::* part, bool is_backwards) {
    std::string path;
    for (std::size_t k = 0; k < effect.values.size(); ++k) {
      const std::size_t i = is_backwards ? effect.values.size() - 1 - k : k;
      path += fmt::format("{:.1f} {:.1f} ", x(effect.values[i]), y(effect.forecasts[i].*part));
    }
    return path;
  };
  return fmt::format("<path d='M{}{}Z' fill='{}' opacity='.18'/>", trace(&Forecast::low, false),
                     trace(&Forecast::high, true), model_colour()) +
         stroke(trace(&Forecast::median, false), model_colour());
}

std::string effect_svg(const SuggestFindings& findings, Index input) {
  constexpr double width = 270;
  constexpr double height = 220;
  const Trials& trials = findings.trials;
  const Range& range = trials.ranges[input];
  const Effect& effect = findings.suggestions.effects[input];
  const ResultAxis y(findings, height - 44, 8);
  const bool is_category = range.is_category();
  const bool is_log = range.log && !is_category;
  const auto place = [&](double value) { return is_log ? std::log10(value) : value; };
  const Extent ends{place(effect.values.front()), place(effect.values.back())};
  const Axis axis = ends.axis(is_category ? 0.5 / ends.high : 0.04, 14 + label_width(y.axis()),
                              width - 12, is_log ? std::optional(0.0) : std::nullopt);
  const auto x = [&](double value) { return axis(place(value)); };
  const std::string title =
      fmt::format("{} ({})", printable(range.name, 24), percent(effect.share));
  std::string svg =
      open_svg(width, height, "The forecast along " + range.name) +
      frame(is_category ? Axis{0, 0, axis.start, axis.end} : axis, {title}, y.axis(), {""});
  const Index count = trials.inputs.rows();
  for (Index i = 0; i < count; i += count * std::ssize(trials.ranges) / (4 * max_dots) + 1) {
    if (!std::isnan(trials.results[i]) && contains(range, trials.inputs(i, input)))
      svg += dot(x(trials.inputs(i, input)), y(trials.results[i]), 2.2, trial_colour(), 0.4);
  }
  if (!is_category) svg += band(effect, x, y);
  const auto letters = static_cast<Index>((axis.end - axis.start) / 7) / std::ssize(effect.values);
  for (std::size_t k = 0; k < effect.values.size() && is_category; ++k) {
    svg += whisker(x(effect.values[k]), effect.forecasts[k], y, model_colour());
    if (letters > 1)
      svg += label(x(effect.values[k]), y.axis().start + 17, printable(range.levels[k], letters),
                   faint);
  }
  for (const Suggestion& next : findings.suggestions.next)
    svg += bar(x(next.inputs[input]) - 1, y.axis().start - 9, 2, 9, next_colour());
  const Index best = findings.suggestions.best.value_or(0);
  if (contains(range, trials.inputs(best, input)))
    svg += dot(x(trials.inputs(best, input)), y(trials.results[best]), 3.5, best_colour(), 1);
  return svg + "</svg>";
}

std::string effects(const SuggestFindings& findings) {
  const std::vector<Effect>& all = findings.suggestions.effects;
  std::vector<Index> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](Index j) { return all[j].values.size() < 2; });
  if (order.empty()) return "";
  std::ranges::stable_sort(order, {}, [&](Index j) { return -all[j].share; });
  order.resize(std::min(max_effects_shown, std::ssize(order)));
  std::string html =
      heading("The effect of each input",
              "Each plot moves one input and holds the others as in the best trial, so the other "
              "trials need not lie near the line. In brackets is the input’s share of the effect "
              "over all the ranges. With few trials it is rough.") +
      key({{"median and 90% interval", model_colour()},
           {"trial", trial_colour()},
           {"best trial", best_colour()},
           {"suggestion", next_colour()}}) +
      "<div class='tiles'>";
  for (const Index j : order) html += effect_svg(findings, j);
  return html + "</div>\n";
}

}  // namespace
}  // namespace suggestion

std::string report_html(const SuggestFindings& findings) {
  using namespace suggestion;
  std::string body =
      fmt::format("<p class='aside'>{}</p><h1>{}</h1><p>{}{}</p>\n", escaped(findings.title),
                  escaped(headline(findings)), escaped(standing(findings), 400),
                  findings.warnings.empty() ? "" : " <b>See the warnings at the end.</b>");
  body += grid_table(suggestions_grid(findings));
  if (findings.suggestions.best) body += progress(findings);
  body += effects(findings) + heading("The inputs", "Suggestions stay within these ranges.") +
          grid_table(inputs_grid(findings)) + notes(findings.warnings);
  return as_page(findings.title, headline(findings), body);
}

}  // namespace posterity
