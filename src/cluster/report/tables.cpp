#include "cluster/report/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/text.h"
#include "plot/html.h"
#include "plot/svg.h"

namespace posterity {
namespace {

// What fits across a page, and what a reader takes in at once.
constexpr Index most_across = 7;
constexpr Index entries_unfolded = 15;
constexpr Index most_unfitted = 12;
constexpr Index most_levels_listed = 8;

// A table of `count` entries, of which those after the first few are folded.
std::string folding_table(std::string_view head, Index count, std::string_view noun,
                          const std::function<std::string(Index)>& entry) {
  const auto table = [&](Index first, Index end) {
    std::string html =
        fmt::format("<div class='wide'><table><thead><tr>{}</tr></thead><tbody>\n", head);
    for (Index k = first; k < end; ++k) html += entry(k);
    return html + "</tbody></table></div>\n";
  };
  if (count <= entries_unfolded + 5) return table(0, count);
  return table(0, entries_unfolded) +
         folded(fmt::format("{} more {}", count - entries_unfolded, noun),
                table(entries_unfolded, count));
}

std::string cluster_name(const Story& story, Index c) {
  if (c == story.clusters()) return "All";
  return fmt::format("<span class='dot' style='background:{}'></span>Cluster {}", colour_of(c), c);
}

// For cluster c, or for all rows.
std::string number_cell(const Story& story, Index c, Index j) {
  const Profiles& profiles = story.profiles;
  const bool is_all = c == story.clusters();
  const double sd = is_all ? profiles.overall_sds[j] : profiles.sds(c, j);
  std::string content = story.number(story.centre(c, j), j);
  double distance = (story.centre(c, j) - profiles.overall_means[j]) / profiles.overall_sds[j] / 2;
  if (story.is_skewed(j) && !std::isnan(story.centre(c, j))) {
    content +=
        fmt::format(" <small>({} to {})</small>", story.number(profiles.lower_quartiles(c, j), j),
                    story.number(profiles.upper_quartiles(c, j), j));
    const double overall = story.centre(story.clusters(), j);
    distance = (story.centre(c, j) - overall) / (story.centre(c, j) + overall);
  } else if (!std::isnan(sd)) {
    content += fmt::format(" <small>± {}</small>", story.number(sd, j));
  }
  return shaded_cell(content, distance > 0 ? "#e0603c" : "#4a86d0", std::abs(distance));
}

std::string commonest_cell(const CategoryProfile& category, Index c) {
  const std::vector<double> shares = level_shares(category, c);
  const auto most = std::ranges::max_element(shares);
  if (most == shares.end() || *most == 0) return "<td>–</td>";
  return fmt::format("<td>{} <small>{}</small></td>",
                     escaped(category.levels[most - shares.begin()], 16), escaped(percent(*most)));
}

// A fitted column, a category that was not fitted, or both a column and a category.
struct ProfileEntry {
  std::optional<Index> column;
  const CategoryProfile* category = nullptr;
};

std::vector<ProfileEntry> profile_entries(const Story& story, Index most_columns) {
  std::vector<ProfileEntry> entries;
  for (const Index j : story.best_columns(most_columns)) {
    const Index k = story.category_of[j];
    entries.push_back({j, k < 0 ? nullptr : &story.profiles.categories[k]});
  }
  Index unfitted = 0;
  for (const CategoryProfile& category : story.profiles.categories) {
    if (!category.column && unfitted++ < most_unfitted)
      entries.push_back({std::nullopt, &category});
  }
  return entries;
}

std::string entry_name(const Story& story, const ProfileEntry& entry, Index length) {
  if (!entry.column) return escaped(entry.category->name, length) + " <small>not fitted</small>";
  return escaped(story.columns[*entry.column], length) +
         (story.is_skewed(*entry.column) ? " <small>median</small>" : "");
}

std::string strength_cell(const Story& story, const ProfileEntry& entry) {
  if (story.clusters() == 1) return "<td></td>";
  const double strength =
      entry.column ? story.profiles.separation[*entry.column] : entry.category->association;
  return fmt::format(
      "<td>{}</td>",
      meter(strength, entry.column ? percent(strength) : fmt::format("V {:.2f}", strength)));
}

// A single cluster is all the rows already.
Index groups_shown(const Story& story) { return story.clusters() == 1 ? 1 : story.clusters() + 1; }

std::string level_rows(const Story& story, const CategoryProfile& category) {
  const Index levels = std::ssize(category.levels);
  const Index named = levels > most_levels_listed ? most_levels_listed - 1 : levels;
  std::vector<std::vector<double>> shares(groups_shown(story));
  for (Index c = 0; c < std::ssize(shares); ++c) shares[c] = level_shares(category, c);
  std::string html;
  for (Index first = 0, end = 0; first < levels; first = end) {
    end = first < named ? first + 1 : levels;
    html += fmt::format("<tr><th scope='row'>&#8195;{}</th>",
                        first < named ? escaped(category.levels[first], 48)
                                      : counted(levels - named, "other level"));
    for (const std::vector<double>& row : shares) {
      const double share = std::reduce(row.begin() + first, row.begin() + end);
      html += shaded_cell(share > 0 ? escaped(percent(share)) : "–", "#66738a", share);
    }
    html += "<td></td></tr>\n";
  }
  return html;
}

std::string clusters_across(const Story& story, const std::vector<ProfileEntry>& entries) {
  std::string head = "<td></td>";
  for (Index c = 0; c < groups_shown(story); ++c)
    head += fmt::format("<th>{}</th>", cluster_name(story, c));
  head += story.clusters() > 1 ? "<th>Separation</th>" : "<td></td>";
  return folding_table(head, std::ssize(entries), "columns", [&](Index k) {
    const ProfileEntry& entry = entries[k];
    std::string html = fmt::format("<tr><th scope='row'>{}</th>", entry_name(story, entry, 48));
    for (Index c = 0; c < groups_shown(story); ++c) {
      html += entry.category != nullptr ? "<td></td>" : number_cell(story, c, *entry.column);
    }
    html += strength_cell(story, entry) + "</tr>\n";
    return entry.category != nullptr ? html + level_rows(story, *entry.category) : html;
  });
}

std::string clusters_down(const Story& story, std::span<const ProfileEntry> entries) {
  std::string head = "<td></td>";
  std::string strengths = "<tr><th scope='row'>Separation</th>";
  for (const ProfileEntry& entry : entries) {
    head += fmt::format("<th>{}</th>", entry_name(story, entry, 20));
    strengths += strength_cell(story, entry);
  }
  const auto row = [&](Index c) {
    std::string html = fmt::format("<tr><th scope='row'>{}</th>", cluster_name(story, c));
    for (const ProfileEntry& entry : entries) {
      html += entry.category != nullptr ? commonest_cell(*entry.category, c)
                                        : number_cell(story, c, *entry.column);
    }
    return html + "</tr>\n";
  };
  return folding_table(head, story.clusters(), "clusters", [&](Index c) {
    return c == 0 ? strengths + "</tr>\n" + row(story.clusters()) + row(c) : row(c);
  });
}

}  // namespace

std::string cluster_list(const Story& story) {
  if (story.clusters() == 1) return "";
  const Profiles& profiles = story.profiles;
  const std::vector<std::string> sentences = descriptions(story);
  const bool has_stability = !story.stability.empty();
  const std::string head = fmt::format(
      "<td></td><th>Rows</th><th>{}</th><th>Uncertain</th><th>Outliers</th>{}<th "
      "class='words'>What sets it apart</th>",
      story.weights.empty() ? "Share" : "Weighted share",
      has_stability ? "<th>Stability</th>" : "");
  const auto row = [&](Index c) {
    return fmt::format(
        "<tr><th scope='row'>{}</th><td>{}</td><td>{}</td><td>{}</td><td>{}</td>{}<td "
        "class='words'>{}</td></tr>\n",
        cluster_name(story, c), with_commas(profiles.sizes[c]),
        escaped(percent(profiles.shares[c])), with_commas(profiles.uncertain[c]),
        with_commas(profiles.outliers[c]),
        has_stability ? fmt::format("<td>{}</td>", story.stability_of(c)) : "",
        escaped(sentences[c], 1000));
  };
  return heading(
             "The clusters",
             has_stability
                 ? "Stability says how well a cluster comes back when the rows are resampled and "
                   "clustered again: from 0.75 it is stable, and up to 0.5 it is no pattern."
                 : "") +
         folding_table(head, story.clusters(), "clusters", row);
}

std::string profile_tables(const Story& story, Index most_columns) {
  const bool is_across = story.clusters() <= most_across;
  // Many clusters get two tables at most, so that the page stays small.
  const Index columns = std::min(
      story.points.cols(), is_across ? most_columns : std::min(most_columns, 2 * most_across - 2));
  const std::vector<ProfileEntry> entries = profile_entries(story, columns);
  std::string explanation = "Means ± standard deviations, without the outliers";
  if (std::ranges::any_of(story.best_columns(columns), [&](Index j) { return story.is_skewed(j); }))
    explanation += "; for skewed columns, medians and the range of the middle half";
  explanation += story.weights.empty() ? "." : ". All are weighted.";
  if (story.clusters() > 1) {
    explanation +=
        " Red lies above the overall centre and blue below. Separation is the share of a column’s "
        "variance that lies between clusters.";
  }
  if (columns < story.points.cols()) {
    explanation += fmt::format(story.clusters() > 1
                                   ? fmt::runtime(" These are the {} of {} columns with the most.")
                                   : fmt::runtime(" These are the first {} of {} columns."),
                               columns, with_commas(story.points.cols()));
  }
  if (!entries.back().column)
    explanation +=
        " Cramér’s V says how closely a category that was not fitted follows the clusters.";
  std::string html = heading("Profiles", explanation);
  if (is_across) {
    // Beyond so many clusters, a spread has room only below its centre.
    constexpr Index most_with_room = 4;
    const std::string table = clusters_across(story, entries);
    return html +
           (story.clusters() > most_with_room ? "<div class='tight'>" + table + "</div>" : table);
  }
  constexpr Index step = most_across - 1;
  for (Index first = 0; first < std::ssize(entries); first += step) {
    const std::string table = clusters_down(
        story, std::span(entries).subspan(first, std::min(step, std::ssize(entries) - first)));
    html += first == 0 ? table : folded("More columns", table);
  }
  return html;
}

}  // namespace posterity
