// Each cluster in a sentence.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cluster/report/story.h"

namespace posterity {
namespace {

constexpr Index traits_named = 3;
constexpr Index trait_name_length = 40;
// Cohen's medium effect, which is about the least that shows in a plot.
constexpr double least_effect = 0.5;

// What may set a cluster apart: a column of numbers, or a level of a category.
struct Trait {
  double effect = 0;
  Index column = 0;
  const CategoryProfile* category = nullptr;
  Index level = 0;
  double share = 0;  ///< Of the level, in the cluster.
  double overall_share = 0;
};

// The gap between a cluster's mean and that of the other rows, in standard deviations: the root
// mean square of its own and the table's. The table's alone would hide all but a skewed column's
// top.
double effect_size(double mean, double sd, double overall_mean, double overall_sd, double share) {
  const double scale = std::hypot(std::isnan(sd) ? overall_sd : sd, overall_sd) / std::sqrt(2.0);
  const double effect = (mean - overall_mean) / (1 - share) / scale;
  return std::isfinite(effect) ? effect : 0;
}

// Keeps the strongest few, in order.
void offer(const Trait& trait, std::vector<Trait>& kept) {
  const auto strength = [](const Trait& t) { return std::abs(t.effect); };
  if (strength(trait) < least_effect) return;
  kept.insert(std::ranges::upper_bound(kept, strength(trait), std::greater<>(), strength), trait);
  if (std::ssize(kept) > traits_named) kept.pop_back();
}

void offer_levels(const Story& story, const CategoryProfile& category,
                  std::vector<std::vector<Trait>>& traits) {
  const auto sd = [](double share) { return std::sqrt(share * (1 - share)); };
  const std::vector<double> overall = level_shares(category, story.clusters());
  for (Index c = 0; c < story.clusters(); ++c) {
    const std::vector<double> shares = level_shares(category, c);
    Trait best;
    for (Index l = 0; l < std::ssize(shares); ++l) {
      const double effect = effect_size(shares[l], sd(shares[l]), overall[l], sd(overall[l]),
                                        story.profiles.shares[c]);
      if (effect > best.effect) best = {effect, 0, &category, l, shares[l], overall[l]};
    }
    offer(best, traits[c]);
  }
}

std::string phrase(const Story& story, Index c, const Trait& trait, std::string_view suffix) {
  if (trait.category != nullptr) {
    return fmt::format("{} {} {} ({} against {}{})", trait.share > 0.5 ? "mostly" : "often",
                       printable(trait.category->name, trait_name_length),
                       in_quotes(printable(trait.category->levels[trait.level], trait_name_length)),
                       percent(trait.share), percent(trait.overall_share), suffix);
  }
  const Index j = trait.column;
  const double overall = story.centre(story.clusters(), j);
  // Where the medians do not show the difference, as when most values are 0, the means do.
  const bool by_median = story.is_skewed(j) && (story.centre(c, j) - overall) * trait.effect > 0;
  return fmt::format("{} {} ({}{} against {}{})", trait.effect > 0 ? "high" : "low",
                     printable(story.columns[j], trait_name_length), by_median ? "median " : "",
                     story.number(by_median ? story.centre(c, j) : story.profiles.means(c, j), j),
                     story.number(by_median ? overall : story.profiles.overall_means[j], j),
                     suffix);
}

std::string sentence(const Story& story, Index c, std::span<const Trait> traits) {
  if (story.profiles.sizes[c] == 0) return "No rows.";
  if (story.profiles.sizes[c] == story.points.rows()) return "All the rows.";
  if (traits.empty()) return "Near the overall centre: no single column sets it apart.";
  std::string text = phrase(story, c, traits.front(), " overall");
  text[0] = static_cast<char>(text[0] - 'a' + 'A');
  for (std::size_t t = 1; t < traits.size(); ++t) {
    text += (t + 1 < traits.size() ? ", " : " and ") + phrase(story, c, traits[t], "");
  }
  return text + '.';
}

}  // namespace

std::vector<std::string> descriptions(const Story& story) {
  const Profiles& profiles = story.profiles;
  std::vector<std::vector<Trait>> traits(story.clusters());
  for (Index c = 0; c < story.clusters(); ++c) {
    for (Index j = 0; j < story.points.cols(); ++j) {
      offer({effect_size(profiles.means(c, j), profiles.sds(c, j), profiles.overall_means[j],
                         profiles.overall_sds[j], profiles.shares[c]),
             j},
            traits[c]);
    }
  }
  for (const CategoryProfile& category : profiles.categories) offer_levels(story, category, traits);
  std::vector<std::string> sentences(story.clusters());
  for (Index c = 0; c < story.clusters(); ++c) sentences[c] = sentence(story, c, traits[c]);
  return sentences;
}

std::vector<std::string> describe_clusters(const Findings& findings) {
  return descriptions(Story(findings));
}

}  // namespace posterity
