// A clustering's report as HTML.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "cluster/report/plots.h"
#include "plot/html.h"

namespace posterity {
namespace {

constexpr Index max_histograms = 12;
constexpr Index max_categories = 12;
constexpr Index max_levels = 8;

std::string opening(const Story& story) {
  const std::string confidence = story.confidence();
  return fmt::format(
      "<div class='row'><div><p class='aside'>{}</p><h1>{}</h1><p>{}</p><p>{}</p></div>{}</div>\n",
      escaped(story.title), story.headline(), escaped(confidence, 200), story.doubts(),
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
  html += figure(story, rows, best_pair(story, rows),
                 columns == 1                            ? "The rows are spread upwards at random."
                 : columns == 2 || story.clusters() == 1 ? ""
                                                         : "The two columns that separate best.");
  if (columns > 2) {
    html += figure(story, rows, projection(story, rows),
                   fmt::format("All {} columns, seen from where the {} lie furthest apart.",
                               columns, story.clusters() == 1 ? "rows" : "centres"));
  }
  return html + "</div>\n";
}

// `cell_of` gives each cluster's whole cell; `name` is the user's text and the rest is markup.
template <class CellOf>
std::string table_row(const Story& story, std::string_view name, const CellOf& cell_of,
                      std::string_view overall, std::string_view last = "") {
  std::string html = fmt::format("<tr><th scope='row'>{}</th>", escaped(name, 48));
  for (Index c = 0; c < story.clusters(); ++c) html += cell_of(c);
  return html + fmt::format("<td>{}</td><td>{}</td></tr>\n", overall, last);
}

std::string group_row(const Story& story, std::string_view name, std::string_view last) {
  return fmt::format("<tr class='group'><th colspan='{}'>{}</th><th>{}</th></tr>\n",
                     story.clusters() + 2, escaped(name), story.clusters() > 1 ? last : "");
}

std::string size_rows(const Story& story) {
  const Profiles& profiles = story.profiles;
  const auto size_cell = [&](Index c) {
    return fmt::format("<td>{} <small>{}</small></td>", with_commas(profiles.sizes[c]),
                       escaped(story.share_of_rows(profiles.sizes[c])));
  };
  const auto count_row = [&](std::string_view name, const std::vector<Index>& counts) {
    const auto cell = [&](Index c) { return fmt::format("<td>{}</td>", with_commas(counts[c])); };
    return table_row(story, name, cell, with_commas(std::reduce(counts.begin(), counts.end())));
  };
  return table_row(story, "Rows", size_cell, with_commas(story.points.rows())) +
         count_row("Uncertain", profiles.uncertain) + count_row("Outliers", profiles.outliers);
}

std::string column_rows(const Story& story, Index most) {
  const Profiles& profiles = story.profiles;
  std::string html = group_row(story, "Mean ± standard deviation", "Separation");
  for (const Index j : story.best_columns(most)) {
    const auto spread = [&](double mean, double sd) {
      if (std::isnan(sd)) return story.number(mean, j);
      return fmt::format("{} <small>± {}</small>", story.number(mean, j), story.number(sd, j));
    };
    const auto cell = [&](Index c) {
      const double z = (profiles.means(c, j) - profiles.overall_means[j]) / profiles.overall_sds[j];
      return shaded_cell(spread(profiles.means(c, j), profiles.sds(c, j)),
                         z > 0 ? "#e0603c" : "#4a86d0", std::abs(z) / 2);
    };
    const double separation = profiles.separation[j];
    html += table_row(story, story.columns[j], cell,
                      spread(profiles.overall_means[j], profiles.overall_sds[j]),
                      story.clusters() > 1 ? meter(separation, percent(separation)) : "");
  }
  return html;
}

std::string category_rows(const Story& story, const CategoryProfile& category) {
  const Index levels = std::ssize(category.levels);
  const Index named = levels > max_levels ? max_levels - 1 : levels;
  const auto count = [&](Index c, Index first, Index end) {
    return std::reduce(category.counts.row(c).begin() + first,
                       category.counts.row(c).begin() + end);
  };
  std::string html =
      group_row(story, category.name,
                meter(category.association, fmt::format("V {:.2f}", category.association)));
  for (Index first = 0, end = 0; first < levels; first = end) {
    end = first < named ? first + 1 : levels;
    double here = 0;
    double all = 0;
    for (Index c = 0; c < story.clusters(); ++c) {
      here += count(c, first, end);
      all += count(c, 0, levels);
    }
    const auto cell = [&](Index c) {
      const double share = count(c, first, end) / count(c, 0, levels);
      return shaded_cell(share > 0 ? escaped(percent(share)) : "–", "#66738a", share);
    };
    html += table_row(
        story, first < named ? category.levels[first] : counted(levels - named, "other level"),
        cell, all > 0 ? escaped(percent(here / all)) : "–");
  }
  return html;
}

std::string profile_table(const Story& story, Index most_columns) {
  const std::span categories(story.profiles.categories);
  std::string explanation =
      "Red lies above the overall mean and blue below; outliers are left out. Separation is the "
      "share of a column’s variance that lies between clusters.";
  if (story.points.cols() > most_columns) {
    explanation += fmt::format(" These are the {} columns with the most.", most_columns);
  }
  if (!categories.empty()) {
    explanation +=
        " Categories were not fitted; Cramér’s V says how closely each follows the clusters.";
  }
  if (std::ssize(categories) > max_categories) {
    explanation += fmt::format(" These are the closest {}.", max_categories);
  }
  std::string html =
      heading("Profiles", explanation) + "<div class='wide'><table><thead><tr><td></td>";
  for (Index c = 0; c < story.clusters(); ++c) {
    html += fmt::format("<th><span class='dot' style='background:{}'></span>Cluster {}</th>",
                        colour_of(c), c);
  }
  html += "<th>All</th><td></td></tr></thead><tbody>\n";
  html += size_rows(story) + column_rows(story, most_columns);
  for (const auto& category : categories.first(std::min(std::ssize(categories), max_categories))) {
    html += category_rows(story, category);
  }
  return html + "</tbody></table></div>\n";
}

std::string histograms(const Story& story) {
  std::string html = heading("Column by column",
                             "Every row but the outliers, stacked by cluster, starting with the "
                             "column that separates most.");
  html += "<div class='tiles'>";
  for (const Index j : story.best_columns(max_histograms)) html += histogram_svg(story, j);
  return html + "</div>\n";
}

}  // namespace

std::string summary_html(const Findings& findings) {
  const Story story(findings);
  return as_element(opening(story) + figures(story) + profile_table(story, 12) +
                    notes(texts_of(story.clustering.warnings)));
}

std::string report_html(const Findings& findings) {
  const Story story(findings);
  return as_page(story.title, story.headline(),
                 opening(story) + figures(story) + profile_table(story, 200) + histograms(story) +
                     notes(texts_of(story.clustering.warnings)));
}

}  // namespace posterity
