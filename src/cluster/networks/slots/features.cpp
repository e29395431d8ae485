#include "cluster/networks/slots/features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cluster/search/relations.h"

namespace posterity {
namespace {

/// Slots this many standard deviations apart share no row, whatever else is in doubt.
constexpr double rival_separation = 8;

/// The factors in the features bring each to about unit size.
template <class Facts>
struct Feature {
  std::string_view name;
  double (*value)(const Facts&);
};

constexpr double flag(bool value) { return value ? 1.5 : 0; }

struct SlotFacts {
  const Sample& sample;
  const SlotPrior& prior;
  const Slot& slot;
  const SlotTally& tally;
  double size;
  double dims;  ///< At least 1, to divide by.
  double cluster_size;
  double mean_log_density;
  double columns;  ///< Of numbers, up to as many as the model has seen.
  double stage;
  double count_doubt;
  double narrowest = 1;  ///< Of its variances, each over the prior's.
  double widest = 1;
  double remoteness = 0;  ///< Of the table's centre, squared and for each dimension.
};

using S = const SlotFacts&;
constexpr auto slot_features = std::to_array<Feature<SlotFacts>>({
    {"size", [](S f) { return f.size / 8; }},
    {"size_up_to_3", [](S f) { return std::min(f.size, 3.0) - 1; }},
    {"share_of_rows", [](S f) { return 8 * f.size / f.sample.rows.count; }},
    {"share_of_cluster", [](S f) { return 2 * f.size / f.cluster_size; }},
    {"preferred_by_none", [](S f) { return flag(f.tally.rows.empty()); }},
    {"uncertainty", [](S f) { return 6 * (1 - f.tally.certainty); }},
    {"mean_distance", [](S f) { return 2 * (f.tally.distance - 1); }},
    {"flatness",
     [](S f) {
       return 4 * (f.tally.distance_root * f.tally.distance_root / (f.tally.distance + 1e-9) - 1);
     }},
    {"kurtosis",
     [](S f) {
       const double square = f.tally.distance * f.tally.distance + 1e-9;
       return f.tally.distance_square / square * f.dims / (f.dims + 2) - 1;
     }},
    {"farthest_row", [](S f) { return f.tally.farthest / 4; }},
    {"log_volume",
     [](S f) {
       return (f.slot.student.log_det - f.prior.log_det) / f.dims + std::log(f.prior.dof);
     }},
    {"narrowest_column", [](S f) { return std::log(std::max(f.narrowest, 1e-9)); }},
    {"widest_column", [](S f) { return std::log(std::max(f.widest, 1e-9)); }},
    {"remoteness", [](S f) { return f.remoteness / 10; }},
    {"remoteness_in_prior", [](S f) { return f.remoteness * f.prior.mean_count; }},
    {"log_density", [](S f) { return 2 * (f.tally.log_density - f.mean_log_density); }},
    {"peak_log_density", [](S f) { return 3 * (f.tally.peak - f.tally.log_density); }},
    {"tied_cells", [](S f) { return 3 * f.tally.tied; }},
    {"outer_links", [](S f) { return 4 * (1 - f.tally.inner_links); }},
    {"missing_cells", [](S f) { return 4 * (1 - f.slot.moments.seen / (f.size * f.dims)); }},
    {"split_gain", [](S f) { return f.slot.split_gain / 4; }},
    {"just_split", [](S f) { return flag(f.slot.parent >= 0); }},
    {"stray", [](S f) { return flag(f.slot.stray); }},
    {"loose_prior_gain", [](S f) { return (f.tally.loose_evidence - f.tally.evidence) / 4; }},
    {"dimensions", [](S f) { return f.prior.dims - 3.0; }},
    {"projected_columns", [](S f) { return (f.columns - f.prior.dims) / 8; }},
    {"log_rows", [](S f) { return std::log(static_cast<double>(f.sample.rows.count) / 200); }},
    {"missing_share", [](S f) { return 4 * f.sample.missing_share; }},
    {"coarseness", [](S f) { return 4 * f.sample.coarseness; }},
    {"round", [](S f) { return f.stage; }},
    {"prior_mean_count", [](S f) { return 30 * f.prior.mean_count; }},
    {"count_doubt", [](S f) { return 3 * f.count_doubt; }},
    {"discrete_columns", [](S f) { return f.sample.levels.columns / 3.0; }},
    {"has_discrete", [](S f) { return flag(f.sample.levels.columns > 0); }},
    {"only_discrete", [](S f) { return flag(f.prior.dims == 0); }},
    {"level_evidence", [](S f) { return f.slot.levels.log_evidence / 8; }},
    {"level_evidence_a_row", [](S f) { return 2 * f.slot.levels.log_evidence / (f.size + 1); }},
    {"relevant_share",
     [](S f) { return 3 * f.slot.levels.relevant_columns / std::max(f.sample.levels.columns, 1); }},
    {"first_contrast", [](S f) { return f.sample.contrast_strengths[0]; }},
    {"second_contrast", [](S f) { return f.sample.contrast_strengths[1]; }},
});

/// One slot of an ordered pair, as it sees the other.
struct Side {
  const Slot* slot;
  const SlotTally* tally;
  const PairTally* pair;
  double size;
  double a_row;       ///< About 1 / size.
  double remoteness;  ///< Of its mean from the other slot.
};

/// Divisions would take most of the features' time, so each is made once for both orders.
struct PairFacts {
  const Relation& r;
  Side a;
  Side b;
  double a_dimension;
  double a_row = 1 / rows();
  double a_smaller_row = 1 / smaller();
  double border = (a.pair->link_log_density + b.pair->link_log_density) / (links() + 1e-9);
  double dip = (r.lower_peak - r.valley) / (r.lower_peak + r.valley + 1e-9);
  double dip_significance = dip * std::sqrt((r.lower_peak + r.valley) * rows() / 16);
  bool swapped = false;  ///< The relation was measured from b to a.
  bool outranked = false;

  [[nodiscard]] double rows() const { return a.size + b.size; }
  [[nodiscard]] double smaller() const { return std::min(a.size, b.size) + 1; }
  [[nodiscard]] double links() const { return a.pair->links + b.pair->links; }
  [[nodiscard]] bool siblings() const {
    return a.slot->parent >= 0 && a.slot->parent == b.slot->parent;
  }
  [[nodiscard]] double above_saddle(double log_density) const {
    return a.pair->chain_saddle > -HUGE_VAL ? 5 * (log_density - a.pair->chain_saddle) : 0;
  }
  [[nodiscard]] double above_border(double log_density) const {
    return links() > 0 ? 5 * (log_density - border) : 0;
  }
  [[nodiscard]] double profile(int point) const { return r.profile[swapped ? 6 - point : point]; }
};

using P = const PairFacts&;
constexpr auto pair_features = std::to_array<Feature<PairFacts>>({
    {"merge_gain", [](P f) { return f.r.merge_gain / 4; }},
    {"clipped_merge_gain", [](P f) { return std::clamp(f.r.merge_gain * (1.0 / 3), -3.0, 3.0); }},
    {"merge_gain_a_row", [](P f) { return 8 * f.r.merge_gain * f.a_row; }},
    {"merge_gain_a_smaller_row", [](P f) { return f.r.merge_gain * f.a_smaller_row; }},
    {"hard_merge_gain", [](P f) { return (f.r.merge_gain + f.r.entropy) / 8; }},
    {"loose_merge_gain", [](P f) { return f.r.loose_merge_gain / 4; }},
    {"entropy", [](P f) { return 4 * f.r.entropy * f.a_smaller_row; }},
    {"separation", [](P f) { return f.r.separation / 2; }},
    {"clipped_separation", [](P f) { return std::clamp(f.r.separation - 3, -3.0, 3.0); }},
    {"plain_separation", [](P f) { return f.r.plain_separation / 2; }},
    {"column_separation", [](P f) { return f.r.column_separation / 2; }},
    {"shape_gap", [](P f) { return 4 * f.r.shape_gap; }},
    {"distance", [](P f) { return 2 * f.r.distance; }},
    {"spread_ratio", [](P f) { return (f.swapped ? -4 : 4) * f.r.spread_ratio; }},
    {"size_ratio", [](P f) { return (f.a.size - f.b.size) * f.a_smaller_row; }},
    {"log_volume_ratio",
     [](P f) { return (f.a.slot->student.log_det - f.b.slot->student.log_det) * f.a_dimension; }},
    {"outranked", [](P f) { return flag(f.outranked); }},
    {"same_cluster", [](P f) { return flag(f.a.slot->cluster == f.b.slot->cluster); }},
    {"siblings", [](P f) { return flag(f.siblings()); }},
    {"siblings_split_gain",
     [](P f) {
       return f.siblings() ? std::min(f.a.slot->split_gain, f.b.slot->split_gain) / 4 : 0;
     }},
    {"smaller_size", [](P f) { return f.smaller() / 8; }},
    {"chain_links_or_self", [](P f) { return -2 * f.a.pair->chain_links; }},
    {"a_remoteness", [](P f) { return f.a.remoteness * f.a_dimension / 4; }},
    {"a_handed_share", [](P f) { return 20 * f.a.pair->handed * f.a.a_row; }},
    {"a_handed", [](P f) { return f.a.pair->handed; }},
    {"a_linked_share", [](P f) { return 20 * f.a.pair->links * f.a.a_row; }},
    {"a_links", [](P f) { return f.a.pair->links; }},
    {"a_above_saddle", [](P f) { return f.above_saddle(f.a.tally->log_density); }},
    {"a_peak_above_saddle", [](P f) { return f.above_saddle(f.a.tally->peak); }},
    {"a_above_border", [](P f) { return f.above_border(f.a.tally->log_density); }},
    {"b_remoteness", [](P f) { return f.b.remoteness * f.a_dimension / 4; }},
    {"b_handed_share", [](P f) { return 20 * f.b.pair->handed * f.b.a_row; }},
    {"b_handed", [](P f) { return f.b.pair->handed; }},
    {"b_linked_share", [](P f) { return 20 * f.b.pair->links * f.b.a_row; }},
    {"b_links", [](P f) { return f.b.pair->links; }},
    {"b_above_saddle", [](P f) { return f.above_saddle(f.b.tally->log_density); }},
    {"b_peak_above_saddle", [](P f) { return f.above_saddle(f.b.tally->peak); }},
    {"b_above_border", [](P f) { return f.above_border(f.b.tally->log_density); }},
    {"profile_0", [](P f) { return f.profile(0); }},
    {"profile_1", [](P f) { return f.profile(1); }},
    {"profile_2", [](P f) { return f.profile(2); }},
    {"profile_3", [](P f) { return f.profile(3); }},
    {"profile_4", [](P f) { return f.profile(4); }},
    {"profile_5", [](P f) { return f.profile(5); }},
    {"profile_6", [](P f) { return f.profile(6); }},
    {"linked", [](P f) { return flag(f.links() > 0); }},
    {"dip", [](P f) { return 4 * f.dip; }},
    {"dip_significance", [](P f) { return f.dip_significance; }},
    {"level_merge_gain", [](P f) { return f.r.levels.merge_gain / 4; }},
    {"level_merge_gain_a_row", [](P f) { return 4 * f.r.levels.merge_gain * f.a_row; }},
    {"level_separation", [](P f) { return f.r.levels.separations[0] / 2; }},
    {"level_separation_less_one_column", [](P f) { return f.r.levels.separations[1]; }},
    {"level_separation_less_three_columns", [](P f) { return f.r.levels.separations[2]; }},
    {"differing_columns", [](P f) { return f.r.levels.differing_columns / 2; }},
    {"level_overdispersion", [](P f) { return 2 * f.r.levels.log_overdispersion; }},
    {"number_separation_beside_levels", [](P f) { return f.r.levels.number_separation / 2; }},
});

/// A slot's pair with itself is zero but for this feature, which is negative in all other pairs.
constexpr int self_feature = 21;
static_assert(pair_features[self_feature].name == "chain_links_or_self");

/// Writes the `chosen` features. The list is unrolled, so that the compiler can share their terms.
/// A value may overflow, since `squash` limits it.
template <const auto& Features, class Facts>
[[gnu::flatten]] void put_features(const Facts& facts, std::span<const int> chosen, float* out) {
  const auto all = [&]<std::size_t... At>(std::index_sequence<At...>) {
    return std::array{static_cast<float>(Features[At].value(facts))...};
  }(std::make_index_sequence<Features.size()>());
  for (const int feature : chosen) *out++ = all[feature];
}

std::vector<std::string_view> names_of(const auto& features) {
  std::vector<std::string_view> names;
  names.reserve(features.size());
  for (const auto& feature : features) names.push_back(feature.name);
  return names;
}

void measure_shape(SlotFacts& facts) {
  const SlotPrior& prior = facts.prior;
  const Student& student = facts.slot.student;
  Point gap;
  for (int j = 0; j < prior.dims; ++j) {
    gap[j] = student.mean[j] - prior.mean[j];
    const double ratio = (facts.slot.moments.scatter[packed(j, j)] + student.scale[packed(j, j)]) /
                         facts.size * prior.dof / prior.scatter[packed(j, j)];
    facts.narrowest = j == 0 ? ratio : std::min(facts.narrowest, ratio);
    facts.widest = j == 0 ? ratio : std::max(facts.widest, ratio);
  }
  facts.remoteness = whiten(student.root.data(), prior.dims, gap.data()) / facts.dims;
}

void squash_all(Floats& values) {
  const std::size_t size = values.size();
  values.resize((size + width_block - 1) / width_block * width_block);
  squash(values);
  values.resize(size);
}

}  // namespace

std::vector<std::string_view> slot_feature_names() { return names_of(slot_features); }
std::vector<std::string_view> pair_feature_names() { return names_of(pair_features); }

SlotView describe(const Sample& sample, const SlotState& state, const SlotSettings& settings,
                  int round, bool settled, std::vector<double> earlier) {
  const auto count = std::ssize(state.slots);
  const auto slot_width = std::ssize(settings.slot_features);
  const auto pair_width = std::ssize(settings.pair_features);
  SlotView view{static_cast<int>(count), Floats(count * slot_width),
                Floats(count * count * pair_width), std::move(earlier), Floats(count * count)};
  const Tallies tallies = tally(sample, state);
  const double dims = std::max(sample.rows.dims, 1);
  const Index self_at =
      std::ranges::find(settings.pair_features, self_feature) - settings.pair_features.begin();
  for (Index a = 0; a < count; ++a) {
    const Slot& slot = state.slots[a];
    double cluster_size = 0;
    for (const Slot& other : state.slots) {
      if (other.cluster == slot.cluster) cluster_size += other.moments.size;
    }
    SlotFacts facts{.sample = sample,
                    .prior = state.prior,
                    .slot = slot,
                    .tally = tallies.slots[a],
                    .size = slot.moments.size,
                    .dims = dims,
                    .cluster_size = cluster_size,
                    .mean_log_density = tallies.log_density,
                    .columns = static_cast<double>(std::min(sample.columns, settings.max_columns)),
                    .stage = settled ? -2.0 : std::min(round, 3),
                    .count_doubt = 1 - std::ranges::max(view.earlier)};
    measure_shape(facts);
    put_features<slot_features>(facts, settings.slot_features, &view.slots[a * slot_width]);
    if (self_at < pair_width) view.pairs[(a * count + a) * pair_width + self_at] = 3;
  }
  relate_slots(sample, state, tallies, [&](Index a, Index b, const Relation& relation) {
    const auto side = [&](Index own, Index other) {
      const double size = state.slots[own].moments.size;
      return Side{&state.slots[own],
                  &tallies.slots[own],
                  &tallies.pairs[own * count + other],
                  size,
                  1 / (size + 0.1),
                  relation.remoteness[own == a ? 0 : 1]};
    };
    const bool rivals =
        state.slots[a].cluster != state.slots[b].cluster && relation.separation < rival_separation;
    PairFacts pair{relation, side(a, b), side(b, a), 1 / dims};
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
      pair.swapped = from == b;
      pair.outranked = outranks(state, to, from);
      put_features<pair_features>(pair, settings.pair_features,
                                  &view.pairs[(from * count + to) * pair_width]);
      view.rivals[from * count + to] = rivals ? 1 : 0;
      std::swap(pair.a, pair.b);
    }
  });
  squash_all(view.slots);
  squash_all(view.pairs);
  return view;
}

}  // namespace posterity
