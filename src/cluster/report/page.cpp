// A clustering's report as HTML.
#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "cluster/report/plots.h"
#include "cluster/report/tables.h"
#include "plot/html.h"

namespace posterity {
namespace {

constexpr Index max_histograms = 12;

std::string opening(const Story& story) {
  const std::string confidence = story.confidence();
  return fmt::format(
      "<div class='row'><div><p class='aside'>{}</p><h1>{}</h1><p>{}</p><p>{}</p></div>{}</div>\n",
      escaped(story.title), story.headline(), escaped(confidence, 400), story.doubts(),
      confidence.empty() ? "" : count_svg(story));
}

std::string figure(const Story& story, const std::vector<Index>& rows, const View& view,
                   std::string caption) {
  Index hidden = 0;
  for (Index r = 0; r < std::ssize(rows); ++r) {
    hidden += std::isnan(view.x.values[r]) || std::isnan(view.y.values[r]) ? 1 : 0;
  }
  if (hidden > 0) caption += fmt::format(" Not shown: {} with a gap here.", counted(hidden, "row"));
  return captioned(scatter_svg(story, rows, view), caption);
}

std::string projection_caption(const Story& story) {
  const Index columns = story.points.cols();
  std::string taken = columns == 1 ? "The column" : fmt::format("All {} columns", columns);
  if (columns > max_projected_columns) {
    taken = story.clusters() == 1
                ? fmt::format("The first {} columns", max_projected_columns)
                : fmt::format("The {} columns that separate best, which flatters the gaps",
                              max_projected_columns);
  }
  return fmt::format("{}, seen from where the {} lie furthest apart.{}", taken,
                     story.clusters() == 1 ? "rows" : "centres",
                     story.best_measurements(2).size() < 2 ? " Equal rows are jittered." : "");
}

std::string figures(const Story& story) {
  const std::vector<Index> rows = rows_to_plot(story);
  std::string explanation = fmt::format(
      "A ring is a row less than {} sure of its cluster. An outlier beyond a plot stands at its "
      "edge.",
      percent(Profiles::sure));
  if (std::ssize(rows) < story.points.rows()) {
    explanation +=
        fmt::format(" The plots show a sample of {}, which favours small clusters and outliers.",
                    counted(std::ssize(rows), "row"));
  }
  const Index columns = story.points.cols();
  std::string html = heading("The rows", explanation) + "<div class='row'>";
  if (has_pair(story)) {
    html += figure(story, rows, best_pair(story, rows),
                   columns == 1 ? "The rows are spread upwards at random."
                   : columns == 2 || story.clusters() == 1
                       ? ""
                       : "The two measurements that separate best.");
  }
  if (columns > 2 || !has_pair(story))
    html += figure(story, rows, projection(story, rows), projection_caption(story));
  return html + "</div>\n";
}

std::string histograms(const Story& story) {
  std::string html = heading("Column by column",
                             "The columns that separate most. Histograms leave out the outliers.");
  html += "<div class='tiles'>";
  for (const Index j : story.best_columns(max_histograms)) html += histogram_svg(story, j);
  return html + "</div>\n";
}

}  // namespace

std::string summary_html(const Findings& findings) {
  const Story story(findings);
  return as_element(opening(story) + cluster_list(story) + figures(story) +
                    profile_tables(story, 12) + notes(texts_of(story.clustering.warnings)));
}

std::string report_html(const Findings& findings) {
  const Story story(findings);
  return as_page(story.title, story.headline(),
                 opening(story) + cluster_list(story) + figures(story) +
                     profile_tables(story, 200) + histograms(story) +
                     notes(texts_of(story.clustering.warnings)));
}

}  // namespace posterity
