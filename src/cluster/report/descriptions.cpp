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
// A look-alike is sought among so many of the first clusters, which are the ones that get read.
constexpr Index most_compared = 20;

// What may set a cluster apart: a column of numbers, or a level of a category.
struct Trait {
  double effect = 0;
  Index column = 0;
  const CategoryProfile* category = nullptr;
  Index level = 0;
};

struct MeanAndSd {
  double mean = 0;
  double sd = 0;
};

MeanAndSd of_indicator(double share) { return {share, std::sqrt(share * (1 - share))}; }

// Here and below, the number of clusters stands for all rows.
MeanAndSd moments_of(const Story& story, const Trait& trait, Index c) {
  if (trait.category != nullptr) return of_indicator(level_shares(*trait.category, c)[trait.level]);
  const Profiles& profiles = story.profiles;
  const Index j = trait.column;
  if (c == story.clusters()) return {profiles.overall_means[j], profiles.overall_sds[j]};
  return {profiles.means(c, j), profiles.sds(c, j)};
}

// The gap between two means over the root mean square of both standard deviations. The table's
// alone would hide all but a skewed column's top.
double effect_size(MeanAndSd own, MeanAndSd other) {
  const double scale =
      std::hypot(std::isnan(own.sd) ? other.sd : own.sd, other.sd) / std::sqrt(2.0);
  const double effect = (own.mean - other.mean) / scale;
  return std::isnan(effect) ? 0 : effect;
}

// Keeps the strongest few, in order.
void offer(const Trait& trait, std::vector<Trait>& kept) {
  const auto strength = [](const Trait& t) { return std::abs(t.effect); };
  if (!(strength(trait) >= least_effect)) return;
  kept.insert(std::ranges::upper_bound(kept, strength(trait), std::greater<>(), strength), trait);
  if (std::ssize(kept) > traits_named) kept.pop_back();
}

// What tells cluster c from `other`, whose `levels` are the shares for each category. The gaps are
// multiplied by `gain`.
std::vector<Trait> strongest_traits(const Story& story, Index c, Index other,
                                    std::span<const std::vector<double>> levels, double gain) {
  std::vector<Trait> traits;
  for (Index j = 0; j < story.points.cols(); ++j) {
    Trait trait{.column = j};
    trait.effect = gain * effect_size(moments_of(story, trait, c), moments_of(story, trait, other));
    offer(trait, traits);
  }
  for (std::size_t k = 0; k < levels.size(); ++k) {
    Trait best{.category = &story.profiles.categories[k]};
    const std::vector<double> shares = level_shares(*best.category, c);
    for (Index l = 0; l < std::ssize(shares); ++l) {
      const double effect = gain * effect_size(of_indicator(shares[l]), of_indicator(levels[k][l]));
      if (effect > best.effect) best.effect = effect, best.level = l;
    }
    offer(best, traits);
  }
  return traits;
}

std::vector<std::vector<double>> all_level_shares(const Story& story, Index c) {
  std::vector<std::vector<double>> shares(story.profiles.categories.size());
  std::ranges::transform(
      story.profiles.categories, shares.begin(),
      [&](const CategoryProfile& category) { return level_shares(category, c); });
  return shares;
}

std::string phrase(const Story& story, const Trait& trait, Index c, Index other,
                   std::string_view suffix = "") {
  double own = moments_of(story, trait, c).mean;
  double others = moments_of(story, trait, other).mean;
  if (trait.category != nullptr) {
    return fmt::format("{} {} {} ({} against {}{})", own > 0.5 ? "mostly" : "often",
                       printable(trait.category->name, trait_name_length),
                       in_quotes(printable(trait.category->levels[trait.level], trait_name_length)),
                       percent(own), percent(others), suffix);
  }
  const Index j = trait.column;
  // Where the medians do not show the difference, as when most values are 0, the means do.
  const bool by_median =
      story.is_skewed(j) && (story.centre(c, j) - story.centre(other, j)) * trait.effect > 0;
  if (by_median) own = story.centre(c, j), others = story.centre(other, j);
  return fmt::format("{} {} ({}{} against {}{})", trait.effect > 0 ? "high" : "low",
                     printable(story.columns[j], trait_name_length), by_median ? "median " : "",
                     story.number(own, j), story.number(others, j), suffix);
}

// If the traits describe an earlier cluster as well, a clause on what tells the two apart.
std::string contrast(const Story& story, Index c, std::span<const Trait> traits) {
  for (Index other = 0; other < std::min(c, most_compared); ++other) {
    const auto is_shared = [&](const Trait& trait) {
      return std::abs(effect_size(moments_of(story, trait, c), moments_of(story, trait, other))) <
             least_effect;
    };
    if (story.profiles.sizes[other] == 0 || !std::ranges::all_of(traits, is_shared)) continue;
    const std::vector<Trait> apart =
        strongest_traits(story, c, other, all_level_shares(story, other), 1);
    if (apart.empty()) continue;
    return fmt::format("; unlike cluster {}, {}", other, phrase(story, apart.front(), c, other));
  }
  return "";
}

std::string sentence(const Story& story, Index c, std::span<const std::vector<double>> levels) {
  if (story.profiles.sizes[c] == 0) return "No rows.";
  if (story.profiles.sizes[c] == story.points.rows()) return "All the rows.";
  // The gap to all rows, over the share of the other rows, is the gap to those.
  const Index all = story.clusters();
  const std::vector<Trait> traits =
      strongest_traits(story, c, all, levels, 1 / (1 - story.profiles.shares[c]));
  if (traits.empty()) return "Near the overall centre: no single column sets it apart.";
  std::string text = phrase(story, traits.front(), c, all, " overall");
  text[0] = static_cast<char>(text[0] - 'a' + 'A');
  for (std::size_t t = 1; t < traits.size(); ++t) {
    text += (t + 1 < traits.size() ? ", " : " and ") + phrase(story, traits[t], c, all);
  }
  return text + contrast(story, c, traits) + '.';
}

}  // namespace

std::vector<std::string> descriptions(const Story& story) {
  const std::vector<std::vector<double>> levels = all_level_shares(story, story.clusters());
  std::vector<std::string> sentences(story.clusters());
  for (Index c = 0; c < story.clusters(); ++c) sentences[c] = sentence(story, c, levels);
  return sentences;
}

std::vector<std::string> describe_clusters(const Findings& findings) {
  return descriptions(Story(findings));
}

}  // namespace posterity
