// The summary for a terminal.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "cluster/report/story.h"

namespace posterity {
namespace {

constexpr Index max_clusters_shown = 10;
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
  const std::vector<double> shares = level_shares(category, c);
  const auto most = std::ranges::max_element(shares);
  if (most == shares.end() || *most == 0) return "–";
  return fmt::format("{} {}", printable(category.levels[most - shares.begin()], 14),
                     percent(*most));
}

// For the first `shown` clusters.
Grid centres(const Story& story, Index shown) {
  const Profiles& profiles = story.profiles;
  Grid grid;
  const auto add_row = [&](const std::string& label, const auto& cell_of, std::string last) {
    std::vector<std::string>& row = grid.emplace_back(1, label);
    for (Index c = 0; c < shown; ++c) row.push_back(cell_of(c));
    if (story.clusters() > 1) row.push_back(std::move(last));
  };
  const auto add_category = [&](const CategoryProfile& category, std::string last) {
    add_row(
        "  " + printable(category.name, max_name),
        [&](Index c) { return commonest_level(category, c); }, std::move(last));
  };
  add_row("cluster", [](Index c) { return std::to_string(c); }, "separation");
  add_row("rows", [&](Index c) { return with_commas(profiles.sizes[c]); }, "");
  add_row(
      story.weights.empty() ? "share" : "weighted share",
      [&](Index c) { return percent(profiles.shares[c]); }, "");
  if (!story.stability.empty())
    add_row("stability", [&](Index c) { return story.stability_of(c); }, "");

  const auto heading_of = [&](Index j) -> std::string_view {
    return story.category_of[j] >= 0 ? "commonest" : story.is_skewed(j) ? "median of" : "mean of";
  };
  for (const std::string_view heading : {"mean of", "median of", "commonest"}) {
    grid.push_back({std::string(heading)});
    for (const Index j : story.best_columns(max_columns_shown)) {
      if (heading_of(j) != heading) continue;
      if (story.category_of[j] >= 0) {
        add_category(profiles.categories[story.category_of[j]], percent(profiles.separation[j]));
        continue;
      }
      add_row(
          "  " + printable(story.columns[j], max_name),
          [&](Index c) { return story.number(story.centre(c, j), j); },
          percent(profiles.separation[j]));
    }
    if (grid.back().size() == 1) grid.pop_back();
  }
  Index others = 0;
  for (const CategoryProfile& category : profiles.categories) {
    if (category.column || others == max_categories_shown) continue;
    if (others++ == 0) grid.push_back({"not fitted"});
    add_category(category, "");
  }
  return grid;
}

// All of a few clusters, and of many as many as stand side by side.
Index clusters_shown(const Story& story) {
  if (story.clusters() <= max_clusters_shown) return story.clusters();
  Index shown = max_clusters_shown;
  while (shown > 2 && lay_out(centres(story, shown)).find("\n\n") != std::string::npos) --shown;
  return shown;
}

// The words after `label`, in lines that keep its indent.
std::string wrapped(const std::string& label, std::string_view words) {
  constexpr Index width = 100;
  std::string text = label;
  Index used = std::ssize(label);
  for (std::size_t start = 0, end = 0; start < words.size(); start = end + 1) {
    end = std::min(words.find(' ', start), words.size());
    const std::string word(words.substr(start, end - start));
    if (used + 1 + count_characters(word) > width) {
      text += '\n' + std::string(label.size(), ' ');
      used = std::ssize(label);
    }
    text += used > 0 ? ' ' + word : word;
    used += 1 + count_characters(word);
  }
  return text + '\n';
}

}  // namespace

std::string summary_text(const Findings& findings) {
  const Story story(findings);
  std::string text = story.title.empty() ? "" : printable(story.title) + ": ";
  text += story.headline() + '\n';
  if (const std::string confidence = story.confidence(); !confidence.empty()) {
    text += wrapped("", confidence) + '\n' + count_bars(story);
  }
  const Index shown = clusters_shown(story);
  text += lay_out(centres(story, shown)) + '\n';
  if (story.clusters() > 1) {
    const std::vector<std::string> sentences = descriptions(story);
    for (Index c = 0; c < shown; ++c) {
      if (story.profiles.sizes[c] > 0) text += wrapped(fmt::format("Cluster {}:", c), sentences[c]);
    }
    text += '\n';
  }
  if (story.clusters() > shown) {
    text += fmt::format("These are the first {} of {} clusters; the report has them all.\n", shown,
                        story.clusters());
  }
  if (story.points.cols() > max_columns_shown) {
    text += fmt::format("These are {} {} of {} columns{}.\n",
                        story.clusters() > 1 ? "the" : "the first", max_columns_shown,
                        with_commas(story.points.cols()),
                        story.clusters() > 1 ? " that separate the clusters most" : "");
  }
  return text + story.doubts() + '\n';
}

}  // namespace posterity
