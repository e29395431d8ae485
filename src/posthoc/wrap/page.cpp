// What `posterity wrap` found, as a page.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "plot/html.h"
#include "posthoc/wrap/results.h"
#include "predict/report/plots.h"

namespace posterity::wrap {
namespace {

std::string histogram_svg(const std::vector<double>& values, std::string_view title) {
  constexpr double width = 540;
  constexpr double height = 320;
  constexpr int bins = 30;
  Extent range;
  for (const double value : values) range.add(std::isfinite(value) ? value : NAN);
  const Axis bin_of = range.axis(0.02, 0, bins);
  std::vector<double> counts(bins);
  for (const double value : values) {
    if (!std::isnan(bin_of(value))) ++counts[std::min(static_cast<int>(bin_of(value)), bins - 1)];
  }
  const Axis y{0, 1.05 * std::max(1.0, std::ranges::max(counts)), height - 44, 12};
  const Axis x{bin_of.low, bin_of.high, 30 + label_width(y), width - 14};
  const double step = (x.end - x.start) / bins;
  std::string svg = open_svg(width, height, title) + frame(x, {title}, y, {"rows"});
  for (int b = 0; b < bins; ++b) {
    svg += bar(x.start + b * step, y(counts[b]), step - 1, y.start - y(counts[b]), colour_of(0));
  }
  return svg + "</svg>";
}

std::string uncertainty_figure(const Results& results) {
  std::vector<double> values(results.rows());
  for (Index i = 0; i < results.rows(); ++i) {
    values[i] =
        results.is_regression ? results.sds(i, 0) : std::ranges::max(results.probabilities.row(i));
  }
  if (!results.is_regression) {
    return captioned(histogram_svg(values, "probability of the chosen class"),
                     "The rows on the left are those that the model is least sure of.");
  }
  return captioned(
      histogram_svg(values, "standard deviation of " + printable(results.outputs[0], 30)),
      "It includes the noise. The rows on the right are those that the model is least sure of.");
}

}  // namespace

std::string report_html(const Results& results) {
  const std::string headline = fmt::format("{} with uncertainty by {}",
                                           counted(results.rows(), "prediction"), results.method);
  std::string body =
      fmt::format("<p class='aside'>{}</p><h1>{}</h1><p>{}</p>\n", escaped(results.title),
                  escaped(headline), escaped(what_was_done(results), 200));
  body += heading("The new rows", "") + "<div class='row'>" + uncertainty_figure(results) +
          captioned(grid_table(first_rows(results)),
                    results.rows() > rows_shown ? "The first rows." : "") +
          "</div>\n";
  if (!results.scores.named.empty()) {
    std::vector<ReliabilityCurve> curves{{results.method, results.scores.calibration}};
    if (!results.is_regression) curves.push_back({"model alone", results.plain_scores.calibration});
    const Task task = results.is_regression ? Task::regression : Task::classification;
    body += heading("How far to trust it",
                    "The scores are over the new rows. Lower is better, except for accuracy.") +
            "<div class='row'>" + calibration_figure(curves, task) +
            captioned(grid_table(score_grid(results)), "") + "</div>\n";
  }
  return as_page(results.title, headline, body + notes(results.warnings));
}

}  // namespace posterity::wrap
