#include "cluster/priors/item_groups.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "cluster/priors/latent_groups.h"

namespace posterity {
namespace {

/// What the items of one table have in common.
struct ItemStyle {
  double effect = 0;         ///< The spread of a relevant item's response over the groups.
  double relevant = 1;       ///< The share of items that depend on the groups.
  double unevenness = 0;     ///< Of the items' effects, on a log scale.
  double marked = 1;         ///< The share of groups that differ from the rest in an item.
  double loading = 0;        ///< The spread of an item's dependence on a trait.
  double loaded = 1;         ///< The share of traits on which an item depends.
  double severity = 0;       ///< How far the first trait follows the first group's effects.
  double subgroup = 0;       ///< The effect of subgroups, beside that of groups.
  double copies = 0;         ///< The chance that an item asks the one before it again.
  double rarity = 0;         ///< How far a flag's threshold lies from the middle.
  double volume_spread = 0;  ///< Of the groups' noise, on a log scale.
  double tail = 0;           ///< Of the rows' noise, on a log scale.
  int grade_points = 0;      ///< 0 if each grade has a scale of its own.
};

ItemStyle draw_item_style(Index columns, Random& random) {
  ItemStyle style;
  if (random.chance(0.6)) style.relevant = random.uniform(columns > 12 ? 0.15 : 0.4, 1);
  const double gap = random.chance(0.2) ? random.log_uniform(8, 25) : random.log_uniform(3, 9);
  if (random.chance(0.3)) style.marked = random.uniform(0.2, 0.6);
  const double differing = std::max(style.relevant * style.marked * columns, 1.0);
  style.effect = std::min(gap * std::pow(columns / 12.0, 0.1) / std::sqrt(2 * differing), 5.0);
  style.unevenness = random.uniform(0, 0.7);
  if (random.chance(0.7)) style.loading = random.log_uniform(0.15, 0.9);
  if (random.chance(0.5)) style.loaded = random.uniform(0.2, 0.6);
  if (style.loading > 0 && random.chance(0.35)) style.severity = random.uniform(0.1, 0.5);
  if (random.chance(0.35)) style.subgroup = random.uniform(0.15, 0.4);
  if (random.chance(0.3)) style.copies = random.log_uniform(0.04, 0.25);
  style.rarity = random.chance(0.35) ? random.uniform(0.5, 1.6) : 0;
  if (random.chance(0.5)) style.volume_spread = random.uniform(0, 0.3);
  if (random.chance(0.5)) style.tail = random.uniform(0, 0.3);
  if (random.chance(0.6)) style.grade_points = 3 + static_cast<int>(random.below(5));
  return style;
}

/// Draws one latent response after another, and keeps count of how far they part the groups.
class Responses {
 public:
  /// `traits` are rows by traits, each standardised.
  Responses(const ItemStyle& style, std::span<const int> labels, int groups, Matrix traits,
            Random& random)
      : style_(style),
        labels_(labels),
        groups_(groups),
        traits_(std::move(traits)),
        random_(random),
        parents_(groups, -1),
        gaps_(groups, groups),
        largest_(groups, groups),
        overlaps_(groups * groups, traits_.cols()) {
    const bool nested = random.chance(0.4);
    std::vector<double> volumes;
    for (int c = 0; c < groups; ++c) {
      if (nested && c > 1 && random.chance(0.6)) parents_[c] = static_cast<int>(random.below(c));
      volumes.push_back(std::exp(style.volume_spread * random.normal()));
    }
    for (const int label : labels) {
      subgroups_.push_back(label * subgroups_a_group + random.below(subgroups_a_group));
      spreads_.push_back(volumes[label] * std::exp(style.tail * random.normal()));
    }
  }

  /// A response of which the record keeps about the share `kept` of the information.
  std::vector<double> next(double strength, double kept, double noise = 1) {
    std::vector<double> effects(groups_);
    for (int c = 0; c < groups_; ++c) {
      const double own = random_.chance(style_.marked) ? strength * random_.normal() : 0;
      effects[c] = parents_[c] < 0 ? own : effects[parents_[c]] + 0.9 * own;
    }
    const Matrix subgroup_effects = normal_matrix(
        1, groups_ * subgroups_a_group, groups_ > 1 ? style_.subgroup * strength : 0, random_);
    std::vector<double> loadings(traits_.cols());
    for (std::size_t t = 0; t < loadings.size(); ++t) {
      if (!random_.chance(style_.loaded)) continue;
      loadings[t] = style_.loading * random_.normal() / std::pow(t + 1, 0.3);
    }
    if (groups_ > 1) loadings[0] += style_.severity * (effects[0] - effects[1]) / 2;
    for (int a = 0; a < groups_; ++a) {
      for (int b = 0; b < a; ++b) {
        const double gap = std::clamp(effects[a] - effects[b], -3.5, 3.5);
        gaps_(a, b) += kept * gap * gap;
        if (kept < 1) largest_(a, b) = std::max(largest_(a, b), kept * gap * gap);
        for (Index t = 0; t < traits_.cols(); ++t) {
          overlaps_(a * groups_ + b, t) += kept * gap * loadings[t];
        }
      }
    }
    std::vector<double> response(labels_.size());
    for (Index i = 0; i < std::ssize(response); ++i) {
      const double within = std::inner_product(loadings.begin(), loadings.end(),
                                               traits_.row(i).begin(), noise * random_.normal());
      response[i] = effects[labels_[i]] + subgroup_effects(0, subgroups_[i]) + spreads_[i] * within;
    }
    return response;
  }

  double item_strength() {
    if (!random_.chance(style_.relevant)) return 0;
    return style_.effect * std::exp(style_.unevenness * (random_.normal() - style_.unevenness));
  }

  /// The gap between groups a > b along the line of their effects, in standard deviations. The
  /// best discrete item counts half, since alone it would show no groups.
  [[nodiscard]] double separation(int a, int b) const {
    double variance = gaps_(a, b) + 1e-300;
    for (const double overlap : overlaps_.row(a * groups_ + b)) variance += overlap * overlap;
    return std::sqrt(gaps_(a, b) * std::max(gaps_(a, b) - largest_(a, b) / 2, 0.0) / variance);
  }

 private:
  static constexpr int subgroups_a_group = 3;

  const ItemStyle& style_;
  std::span<const int> labels_;
  int groups_;
  Matrix traits_;
  Random& random_;
  std::vector<int> parents_;  ///< The group of which each is a variant, or -1.
  std::vector<Index> subgroups_;
  std::vector<double> spreads_;
  Matrix gaps_;      ///< Squared, summed over the responses.
  Matrix largest_;   ///< The largest of those terms.
  Matrix overlaps_;  ///< Of each pair's gap with each trait.
};

double poisson(double mean, Random& random) {
  if (mean > 30) return std::max(0.0, std::round(mean + std::sqrt(mean) * random.normal()));
  double count = 0;
  for (double rest = mean + std::log(random.uniform()); rest > 0; ++count) {
    rest += std::log(random.uniform());
  }
  return count;
}

/// Cuts the response at quantiles of its own, so a scale may be skewed, or piled at its ends.
void cut_into_grades(std::vector<double>& response, int points, Random& random) {
  std::vector<double> sorted = response;
  std::ranges::sort(sorted);
  const double evenness = random.log_uniform(1, 12);
  std::vector<double> cuts(points);
  double sum = 0;
  for (double& cut : cuts) cut = sum += random.gamma(evenness);
  cuts.pop_back();
  for (double& cut : cuts) cut = sorted[static_cast<Index>(cut / sum * (std::ssize(sorted) - 1))];
  for (double& x : response) x = std::ranges::lower_bound(cuts, x) - cuts.begin();
}

/// Each level has a response of its own, and a row takes the largest.
std::vector<double> choose_levels(int levels, Responses& responses, Random& random) {
  const double strength = responses.item_strength();
  const double unevenness = random.uniform(0, 1);
  std::vector<double> best = responses.next(strength, 0.8 / levels);
  std::vector<double> codes(best.size());
  for (int level = 1; level < levels; ++level) {
    const std::vector<double> response = responses.next(strength, 0.8 / levels);
    const double appeal = unevenness * random.normal();
    for (std::size_t i = 0; i < best.size(); ++i) {
      if (response[i] + appeal > best[i]) best[i] = response[i] + appeal, codes[i] = level;
    }
  }
  return codes;
}

/// The cells of one item, and its number of levels if it is a category.
std::pair<std::vector<double>, int> draw_item(ColumnKinds kind, const ItemStyle& style,
                                              Responses& responses, Random& random) {
  if (kind == ColumnKinds::categories) {
    const int levels = static_cast<int>(random.log_uniform(3, random.chance(0.1) ? 25 : 7));
    return {choose_levels(levels, responses, random), levels};
  }
  const double strength = responses.item_strength();
  std::vector<double> cells;
  if (kind == ColumnKinds::flags) {
    const double threshold = style.rarity + 0.6 * random.normal();
    cells = responses.next(strength, 0.55 * std::exp(-threshold * threshold / 5));
    for (double& x : cells) x = x > threshold ? 1 : 0;
  } else if (kind == ColumnKinds::grades) {
    cells = responses.next(strength, 0.75);
    const int own_points = 3 + static_cast<int>(random.below(5));
    cut_into_grades(cells, style.grade_points > 0 ? style.grade_points : own_points, random);
  } else if (kind == ColumnKinds::counts) {
    const double rate =
        style.rarity > 0 ? random.log_uniform(0.05, 1) : random.log_uniform(0.3, 10);
    const double noise = random.uniform();
    cells = responses.next(strength, rate / (rate * noise * noise + 2.8), noise);
    for (double& x : cells) x = poisson(rate * std::exp(0.6 * std::min(x, 6.0)), random);
  } else {
    cells = responses.next(strength, 1);
    const double warp = random.chance(0.3) ? random.log_uniform(0.05, 0.5) : 0;
    for (double& x : cells) x = warp > 0 ? std::expm1(warp * std::min(x, 8.0)) / warp : x;
  }
  return {std::move(cells), 0};
}

/// A block of questions is put only to those who gave one answer to the question before it. The
/// others leave them blank, or are recorded at the lowest level.
void skip_questions(MixtureDraw& draw, Index first, Random& random) {
  Matrix& x = draw.points;
  if (x.cols() - first < 6) return;
  const Index length = 1 + random.below(std::min<Index>(3, (x.cols() - first) / 5));
  const Index gate = first + random.below(x.cols() - first - length);
  const double skipped = random.chance(0.5) ? NAN : 0;
  for (Index i = 0; i < x.rows(); ++i) {
    if (x(i, gate) == 0) std::fill_n(&x(i, gate + 1), length, skipped);
  }
}

void fill_items(MixtureDraw& draw, Index first, std::span<const double> kind_odds,
                const ItemStyle& style, Responses& responses, Random& random) {
  Matrix& x = draw.points;
  draw.levels.resize(x.cols());
  for (Index j = first; j < x.cols(); ++j) {
    if (j > first + 2 && random.chance(style.copies)) {
      const double slips = random.log_uniform(0.01, 0.4);
      draw.levels[j] = draw.levels[j - 1];
      for (Index i = 0; i < x.rows(); ++i) {
        x(i, j) = x(random.chance(slips) ? random.below(x.rows()) : i, j - 1);
      }
      if (kind_odds[0] == 0) continue;  // A number would keep its slips as outliers.
    }
    const auto kind = static_cast<ColumnKinds>(random.categorical(kind_odds));
    const auto [cells, levels] = draw_item(kind, style, responses, random);
    draw.levels[j] = levels;
    for (Index i = 0; i < x.rows(); ++i) x(i, j) = cells[i];
  }
  if (kind_odds[0] == 0 && random.chance(0.15)) skip_questions(draw, first, random);
}

/// The odds of each kind of column, in the order of `ColumnKinds`.
std::array<double, 5> draw_kind_odds(ColumnKinds kinds, Random& random) {
  std::array<double, 5> odds{};
  if (kinds != ColumnKinds::mixed) {
    odds[static_cast<int>(kinds)] = 1;
    return odds;
  }
  odds = {random.chance(0.6) ? random.gamma(1.5) : 0, random.gamma(1.5), random.gamma(0.6),
          random.gamma(0.3), random.gamma(1.2)};
  return odds;
}

}  // namespace

MixtureDraw item_groups(std::vector<Index> sizes, Index columns, ColumnKinds kinds,
                        Random& random) {
  std::ranges::sort(sizes, std::greater());
  const auto groups = static_cast<int>(sizes.size());
  MixtureDraw draw;
  for (int c = 0; c < groups; ++c) draw.labels.insert(draw.labels.end(), sizes[c], c);
  const Index rows = std::ssize(draw.labels);
  draw.points = Matrix(rows, columns);
  draw.strays.resize(rows);
  const ItemStyle style = draw_item_style(columns, random);
  const Index traits = 1 + random.below(std::clamp<Index>(columns / 5, 1, 10));
  Responses responses(style, draw.labels, groups, normal_matrix(rows, traits, 1, random), random);
  fill_items(draw, 0, draw_kind_odds(kinds, random), style, responses, random);

  // Below two standard deviations, equal groups have one mode. A few rows need more to show.
  std::vector<int> joined(groups);
  std::vector<int> founders;
  for (int a = 0; a < groups; ++a) {
    const double least = std::max(2.0, 5 / std::pow(sizes[a], 0.25));
    const auto gap = [&](int b) { return responses.separation(a, b); };
    const auto nearest = std::ranges::min_element(founders, {}, gap);
    if (nearest != founders.end() && gap(*nearest) < least) {
      joined[a] = joined[*nearest];
    } else {
      joined[a] = draw.num_components++;
      founders.push_back(a);
    }
  }
  for (int& label : draw.labels) label = joined[label];
  return draw;
}

void add_items(MixtureDraw& draw, Index first, Random& random) {
  ItemStyle style = draw_item_style(draw.points.cols() - first, random);
  style.effect = random.chance(0.35) ? 0 : random.log_uniform(0.3, 2.5);
  style.severity = 0;
  Matrix traits = normal_matrix(draw.points.rows(), 2, 1, random);
  if (random.chance(0.4)) {  // As a band of age follows age.
    style.loading = random.log_uniform(0.5, 4);
    for (Index t = 0; t < traits.cols(); ++t) {
      const Index column = random.below(first);
      for (Index i = 0; i < traits.rows(); ++i) traits(i, t) = draw.points(i, column);
    }
  }
  Responses responses(style, draw.labels, draw.num_components, std::move(traits), random);
  std::array<double, 5> odds = draw_kind_odds(ColumnKinds::mixed, random);
  odds[0] = 0;
  fill_items(draw, first, odds, style, responses, random);
}

}  // namespace posterity
