#include "evaluate/report/draws.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "plot/html.h"
#include "plot/json.h"
#include "plot/svg.h"
#include "predict/report/slices.h"

namespace posterity {
namespace {

constexpr Index max_plots = 24;
constexpr Index max_points = 500;

void append_cell(double value, bool is_code, std::string& text) {
  if (std::isnan(value)) return;
  if (is_code) text += 'c';
  append_number(value, text);
}

std::string scatter(const DataSet& data) {
  constexpr double width = 270;
  constexpr double height = 240;
  const bool has_classes = data.num_classes > 0;
  const bool has_plane = has_classes && data.inputs.cols() > 1;
  const auto height_of = [&](Index i) { return has_plane ? data.inputs(i, 1) : data.targets[i]; };
  const std::vector<Index> rows = spread_over(data.inputs.rows(), max_points);
  Extent across;
  Extent up;
  for (const Index i : rows) {
    across.add(data.inputs(i, 0));
    up.add(height_of(i));
  }
  const Axis y = up.axis(0.05, height - 44, 8);
  const Axis x = across.axis(0.05, 30 + label_width(y), width - 10);
  std::string svg = open_svg(width, height, "One data set") + frame(x, {"x1"}, y,
                                                                    {has_plane     ? "x2"
                                                                     : has_classes ? "class"
                                                                                   : "y"});
  for (const Index i : rows) {
    if (std::isnan(data.inputs(i, 0)) || std::isnan(height_of(i))) continue;
    svg += dot(x(data.inputs(i, 0)), y(height_of(i)), rows.size() > 200 ? 1.8 : 2.4,
               colour_of(has_classes ? static_cast<Index>(data.targets[i]) : 0), 0.75);
  }
  return svg + "</svg>";
}

}  // namespace

void write_csv(const Draws& draws, const TextSink& sink) {
  const bool has_several = draws.sets.size() > 1;
  std::string header = has_several ? "set," : "";
  const Index columns = draws.sets.front().inputs.cols();
  for (Index j = 0; j < columns; ++j) header += fmt::format("x{},", j + 1);
  sink(header + (draws.is_clustering ? "label\n" : "y\n"));
  for (Index s = 0; s < std::ssize(draws.sets); ++s) {
    const DataSet& data = draws.sets[s];
    write_rows(data.inputs.rows(), columns + 1, sink, [&](Index i, std::string& text) {
      if (has_several) text += fmt::format("{},", s);
      for (Index j = 0; j < columns; ++j) {
        append_cell(data.inputs(i, j), !data.is_category.empty() && data.is_category[j], text);
        text += ',';
      }
      append_cell(data.targets[i], data.num_classes > 0, text);
      text += '\n';
    });
  }
}

void write_json(const Draws& draws, const TextSink& sink) {
  sink(fmt::format(R"({{"prior":{},"sets":[)", dump(draws.prior)));
  for (const DataSet& data : draws.sets) {
    if (&data != &draws.sets.front()) sink(",");
    std::vector<bool> is_category = data.is_category;
    is_category.resize(data.inputs.cols());
    JsonWriter writer({{draws.is_clustering ? "clusters" : "classes", data.num_classes},
                       {"is_category", is_category}},
                      sink);
    writer.matrix("inputs", data.inputs);
    writer.column(draws.is_clustering ? "labels" : "targets",
                  {data.targets.data(), std::ssize(data.targets), 1}, 0);
    sink("}");
  }
  sink("]}\n");
}

std::string report_html(const Draws& draws) {
  const DataSet& first = draws.sets.front();
  const Index sets = std::ssize(draws.sets);
  const std::string headline =
      fmt::format("{} from the {} prior", counted(sets, "data set"), printable(draws.prior));
  const bool are_alike = std::ranges::all_of(
      draws.sets, [&](const DataSet& data) { return data.inputs.rows() == first.inputs.rows(); });
  std::string remarks =
      fmt::format("{} has {} and {}.", are_alike ? "Each" : "The first",
                  counted(first.inputs.rows(), "row"), counted(first.inputs.cols(), "column"));
  if (first.num_classes > 0) {
    remarks += draws.is_clustering ? " Colours are clusters." : " Colours are classes.";
  }
  if (first.inputs.cols() > (first.num_classes > 0 ? 2 : 1)) {
    remarks += " Only the first columns are drawn, so the others look like noise.";
  }
  if (sets > max_plots) remarks += fmt::format(" These are the first {} sets.", max_plots);
  if (first.inputs.rows() > max_points)
    remarks += fmt::format(" A plot shows {} rows.", max_points);
  std::string body =
      fmt::format("<h1>{}</h1><p>{}</p>\n<div class='tiles'>", escaped(headline, 200), remarks);
  for (Index s = 0; s < std::min(sets, max_plots); ++s) body += scatter(draws.sets[s]);
  return as_page("", headline, body + "</div>\n");
}

}  // namespace posterity
