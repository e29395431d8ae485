// A model's evaluation as text, as a page, as JSON and as a table.
#include <fmt/format.h>

#include "base/text.h"
#include "plot/json.h"
#include "posterity/evaluate.h"
#include "predict/report/plots.h"

namespace posterity {
namespace {

using nlohmann::json;

// One figure at each size.
struct Series {
  std::string name;
  std::string key;  ///< In JSON.
  std::vector<Estimate> values;
  bool is_share = false;
};

struct Chart {
  std::string title;
  std::vector<std::pair<Index, std::string>> lines;  ///< A series, and its name in the key.
  std::string caption;
  bool starts_at_zero = false;
};

// What the two kinds of evaluation come down to.
struct Sheet {
  std::string headline;
  std::string method;
  std::string rows_title;
  std::vector<Index> rows = {};
  std::vector<Series> series = {};
  std::vector<Chart> charts = {};
  std::vector<ReliabilityCurve> curves = {};
  std::string promised = {};
  std::string calibration_html = {};
  std::vector<std::string> warnings = {};
  json keys = {};

  template <class Size, class Value>
  void add(std::string name, std::string key, const std::vector<Size>& sizes, const Value& value,
           bool is_share = false) {
    series.push_back({std::move(name), std::move(key), {}, is_share});
    rows.clear();
    for (const Size& size : sizes) {
      rows.push_back(size.rows);
      series.back().values.push_back(std::invoke(value, size));
    }
  }
};

Sheet sheet_of(const PredictEvaluation& result) {
  using Size = PredictEvaluation::Size;
  const bool is_regression = result.task == Task::regression;
  Sheet sheet{
      fmt::format("The {} model on fresh draws from its prior", printable(result.model, 40)),
      fmt::format("{} with {}: {} of {} queries each. NLL is in nats, ± a standard error.",
                  is_regression ? "Regression" : "Classification", counted(result.columns, "input"),
                  counted(result.sets, "data set"), result.queries),
      "known rows"};
  sheet.add("NLL", "nll", result.sizes, &Size::nll);
  sheet.charts.push_back(
      {"NLL", {{0, "network"}}, "Lower is better. Bars are two standard errors."});
  sheet.curves.push_back({"network", result.calibration});
  sheet.keys = {{"model", result.model},     {"task", flag_value(result.task)},
                {"columns", result.columns}, {"sets", result.sets},
                {"queries", result.queries}, {"engine", nullptr}};
  if (result.engine) {
    const std::string name(flag_value(*result.engine));
    sheet.add(name + " NLL", "engine_nll", result.sizes,
              [](const Size& s) { return *s.engine_nll; });
    sheet.add("gap", "gap", result.sizes, [](const Size& s) { return *s.gap; });
    sheet.charts.front().lines.emplace_back(1, name);
    sheet.charts.push_back({"NLL above " + name,
                            {{2, "network"}},
                            "Both saw the same draws, so the gap is known better than either NLL.",
                            true});
    sheet.curves.push_back({name, result.engine_calibration});
    sheet.keys["engine"] = name;
    sheet.keys["engine_calibration"] = reliability_json(result.engine_calibration);
  }
  sheet.add(is_regression ? "90% intervals cover" : "accuracy",
            is_regression ? "coverage" : "accuracy", result.sizes, &Size::hits, true);
  sheet.promised = is_regression ? "interval" : "confidence";
  sheet.calibration_html = calibration_figure(sheet.curves, result.task);
  sheet.warnings = texts_of(result.warnings);
  return sheet;
}

Sheet sheet_of(const ClusterEvaluation& result) {
  using Size = ClusterEvaluation::Size;
  Sheet sheet{
      fmt::format("The {} model on fresh draws from its prior", printable(result.model, 40)),
      fmt::format("Clustering with {}: {} of each size, ± a standard error.",
                  counted(result.columns, "column"), counted(result.sets, "table")),
      "rows"};
  sheet.add("count right", "count_accuracy", result.sizes, &Size::count_accuracy, true);
  sheet.add("stated confidence", "confidence", result.sizes, &Size::confidence, true);
  sheet.add("ARI", "ari", result.sizes, &Size::ari);
  sheet.charts.push_back({"share",
                          {{0, "count right"}, {1, "confidence"}, {2, "ARI"}},
                          "Bars are two standard errors.",
                          true});
  sheet.curves.push_back({"network", result.calibration});
  sheet.promised = "confidence";
  sheet.calibration_html =
      captioned(reliability_svg(sheet.curves, "probability of the likeliest count", "share right"),
                "Calibration. Below the diagonal the model is too sure, and above it too cautious. "
                "A point may rest on few tables.");
  sheet.keys = {{"model", result.model},
                {"task", "clustering"},
                {"columns", result.columns},
                {"sets", result.sets}};
  return sheet;
}

Grid by_size(const Sheet& sheet) {
  Grid grid{{sheet.rows_title}};
  for (const Index rows : sheet.rows) grid.push_back({with_commas(rows)});
  for (const Series& series : sheet.series) {
    grid[0].push_back(series.name);
    for (Index z = 0; z < std::ssize(sheet.rows); ++z) {
      const auto [mean, error] = series.values[z];
      grid[z + 1].push_back(series.is_share
                                ? fmt::format("{:.1f}% ± {:.1f}", 100 * mean, 100 * error)
                                : fmt::format("{:.3f} ± {:.3f}", mean, error));
    }
  }
  return grid;
}

std::string text_of(const Sheet& sheet) {
  const Reliability& curve = sheet.curves.front().points;
  Grid calibration{{sheet.promised}, {"came true"}};
  for (Index p = 0; p < std::ssize(curve.promised); ++p) {
    calibration[0].push_back(percent(curve.promised[p]));
    calibration[1].push_back(percent(curve.observed[p]));
  }
  return fmt::format("{}\n{}\n{}{}", sheet.headline, sheet.method, lay_out(by_size(sheet)),
                     lay_out(calibration));
}

std::string chart_svg(const Sheet& sheet, const Chart& chart) {
  constexpr double width = 540;
  constexpr double height = 360;
  Extent values;
  if (chart.starts_at_zero) values.add(0);
  for (const auto& [series, name] : chart.lines) {
    for (const auto& [mean, error] : sheet.series[series].values) {
      values.add(mean - 2 * error);
      values.add(mean + 2 * error);
    }
  }
  const Axis y = values.axis(0.05, height - 44, 26);
  const Axis x = Extent{std::log(sheet.rows.front()), std::log(sheet.rows.back())}.axis(
      0.06, 30 + label_width(y), width - 14);
  std::string svg = open_svg(width, height, chart.title + " by the number of rows") +
                    frame({0, 0, x.start, x.end}, {sheet.rows_title, false}, y, {chart.title});
  for (const Index rows : sheet.rows) {
    svg += rule(x(std::log(rows)), y.start, x(std::log(rows)), y.end, 0.08) +
           label(x(std::log(rows)), y.start + 17, with_commas(rows), faint);
  }
  for (Index line = std::ssize(chart.lines) - 1; line >= 0; --line) {
    const auto& [series, name] = chart.lines[line];
    const std::string_view colour = colour_of(line);
    std::string corners;
    for (Index z = 0; z < std::ssize(sheet.rows); ++z) {
      const auto [mean, error] = sheet.series[series].values[z];
      const double at = x(std::log(sheet.rows[z]));
      const double top = y(mean + 2 * error);
      corners += fmt::format("{:.1f},{:.1f} ", at, y(mean));
      svg += bar(at - 0.7, top, 1.4, y(mean - 2 * error) - top, colour) +
             dot(at, y(mean), 3, colour, 1);
    }
    const double key = x.start + 10 + 110 * static_cast<double>(line);
    svg += fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='1.5'/>",
                       corners, colour);
    svg +=
        dot(key, 10, 3, colour, 1) + label(key + 10, 14, name, "text-anchor='start' opacity='.7'");
  }
  return svg + "</svg>";
}

std::string page_of(const Sheet& sheet) {
  std::string body = fmt::format("<h1>{}</h1><p>{}</p>\n{}", escaped(sheet.headline, 200),
                                 escaped(sheet.method, 200), grid_table(by_size(sheet)));
  body += heading("Plots", "These figures hold for the prior. Real tables may differ from it.");
  body += "<div class='row'>";
  for (const Chart& chart : sheet.charts) body += captioned(chart_svg(sheet, chart), chart.caption);
  return as_page("", sheet.headline,
                 body + sheet.calibration_html + "</div>\n" + notes(sheet.warnings));
}

std::string json_of(const Sheet& sheet) {
  json keys = sheet.keys;
  keys["rows"] = sheet.rows;
  for (const Series& series : sheet.series) {
    for (const auto& [mean, error] : series.values) {
      keys[series.key].push_back(mean);
      keys[series.key + "_error"].push_back(error);
    }
  }
  keys["calibration"] = reliability_json(sheet.curves.front().points);
  keys["warnings"] = sheet.warnings;
  return dump(keys) + '\n';
}

std::string csv_of(const Sheet& sheet) {
  std::string text = "rows";
  for (const Series& series : sheet.series) text += fmt::format(",{0},{0}_error", series.key);
  for (Index z = 0; z < std::ssize(sheet.rows); ++z) {
    text += fmt::format("\n{}", sheet.rows[z]);
    for (const Series& series : sheet.series) {
      text += fmt::format(",{},{}", series.values[z].mean, series.values[z].error);
    }
  }
  return text + '\n';
}

}  // namespace

std::string summary_text(const PredictEvaluation& evaluation) {
  return text_of(sheet_of(evaluation));
}
std::string summary_text(const ClusterEvaluation& evaluation) {
  return text_of(sheet_of(evaluation));
}
std::string report_html(const PredictEvaluation& evaluation) {
  return page_of(sheet_of(evaluation));
}
std::string report_html(const ClusterEvaluation& evaluation) {
  return page_of(sheet_of(evaluation));
}
std::string to_json(const PredictEvaluation& evaluation) { return json_of(sheet_of(evaluation)); }
std::string to_json(const ClusterEvaluation& evaluation) { return json_of(sheet_of(evaluation)); }
std::string to_csv(const PredictEvaluation& evaluation) { return csv_of(sheet_of(evaluation)); }
std::string to_csv(const ClusterEvaluation& evaluation) { return csv_of(sheet_of(evaluation)); }

}  // namespace posterity
