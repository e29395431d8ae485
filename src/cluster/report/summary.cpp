// The summary for a terminal.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "cluster/report/story.h"

namespace posterity {
namespace {

constexpr Index max_columns_shown = 12;
constexpr Index max_categories_shown = 5;
constexpr Index max_name = 28;

std::string count_bars(const Story& story) {
  std::string text = "   k   P(k)\n";
  const auto [first, last] = story.counts_to_show();
  for (int k = first; k <= last; ++k) {
    const double probability = story.clustering.count_posterior[k - 1];
    text += fmt::format("{:4}  {:.3f}", k, probability);
    for (int i = 0; i < std::lround(40 * probability); ++i) text += i == 0 ? "  █" : "█";
    text += '\n';
  }
  return text;
}

std::string commonest_level(const CategoryProfile& category, Index c) {
  const std::span<const double> counts = category.counts.row(c);
  const double total = std::reduce(counts.begin(), counts.end());
  if (total == 0) return "–";
  const auto most = std::ranges::max_element(counts);
  return fmt::format("{} {}", printable(category.levels[most - counts.begin()], 14),
                     percent(*most / total));
}

Grid centres(const Story& story) {
  const Profiles& profiles = story.profiles;
  Grid grid;
  const auto add_row = [&](const std::string& label, const auto& cell_of, std::string last) {
    std::vector<std::string>& row = grid.emplace_back(1, label);
    for (Index c = 0; c < story.clusters(); ++c) row.push_back(cell_of(c));
    if (story.clusters() > 1) row.push_back(std::move(last));
  };
  add_row("cluster", [](Index c) { return std::to_string(c); }, "separation");
  add_row("rows", [&](Index c) { return with_commas(profiles.sizes[c]); }, "");
  add_row("share", [&](Index c) { return story.share_of_rows(profiles.sizes[c]); }, "");
  grid.push_back({"mean of"});
  for (const Index j : story.best_columns(max_columns_shown)) {
    add_row(
        "  " + printable(story.columns[j], max_name),
        [&](Index c) { return story.number(profiles.means(c, j), j); },
        percent(profiles.separation[j]));
  }
  const Index categories = std::min(std::ssize(profiles.categories), max_categories_shown);
  if (categories > 0) grid.push_back({"commonest"});
  for (const CategoryProfile& category : std::span(profiles.categories).first(categories)) {
    add_row(
        "  " + printable(category.name, max_name),
        [&](Index c) { return commonest_level(category, c); }, "");
  }
  return grid;
}

}  // namespace

std::string summary_text(const Findings& findings) {
  const Story story(findings);
  std::string text = story.title.empty() ? "" : printable(story.title) + ": ";
  text += story.headline() + '\n';
  if (const std::string confidence = story.confidence(); !confidence.empty()) {
    text += confidence + "\n\n" + count_bars(story);
  }
  text += lay_out(centres(story)) + '\n';
  if (story.points.cols() > max_columns_shown) {
    text += fmt::format("These are the {} of {} columns that separate the clusters most.\n",
                        max_columns_shown, story.points.cols());
  }
  return text + story.doubts() + '\n';
}

}  // namespace posterity
