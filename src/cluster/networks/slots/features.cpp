// Changing a feature changes what stored weights mean, so it needs a new model format version.
#include "cluster/networks/slots/features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "cluster/search/tallies.h"

namespace posterity {
namespace {

float* put(std::initializer_list<double> values, float* out) {
  for (const double value : values) *out++ = static_cast<float>(std::clamp(value, -1e9, 1e9));
  return out;
}

constexpr double flag(bool value) { return value ? 1.5 : 0; }

float* describe_slot(const Sample& sample, const SlotState& state, const Slot& slot,
                     const SlotTally& own, double crowding, float* out) {
  const SlotPrior& prior = state.prior;
  const int dims = prior.dims;
  const double size = slot.moments.size;
  Point gap;
  double narrowest = HUGE_VAL;
  double widest = 0;
  for (int j = 0; j < dims; ++j) {
    gap[j] = slot.student.mean[j] - prior.mean[j];
    const double ratio = (slot.moments.scatter[packed(j, j)] + slot.student.scale[packed(j, j)]) /
                         size * prior.dof / prior.scatter[packed(j, j)];
    narrowest = std::min(narrowest, ratio);
    widest = std::max(widest, ratio);
  }
  const double remoteness = whiten(slot.student.root.data(), dims, gap.data()) / dims;
  double cluster_size = 0;
  for (const Slot& other : state.slots) {
    if (other.cluster == slot.cluster) cluster_size += other.moments.size;
  }
  const double variance = own.distance * own.distance + 1e-9;
  return put({size / 8,
              std::min(size, 3.0) - 1,
              8 * size / sample.rows.count,
              2 * size / cluster_size,
              flag(own.rows.empty()),
              6 * (1 - own.certainty),
              2 * (own.distance - 1),
              4 * (own.distance_root * own.distance_root / (own.distance + 1e-9) - 1),
              own.distance_square / variance * dims / (dims + 2) - 1,
              own.farthest / 4,
              (slot.student.log_det - prior.log_det) / dims + std::log(prior.dof),
              std::log(std::max(narrowest, 1e-9)),
              std::log(std::max(widest, 1e-9)),
              remoteness / 10,
              remoteness * prior.mean_count,
              2 * (own.crowding - crowding),
              3 * (own.peak - own.crowding),
              3 * own.tied,
              4 * (1 - own.inner_links),
              4 * (1 - slot.moments.seen / (size * dims)),
              slot.split_gain / 4,
              flag(slot.parent >= 0),
              flag(slot.stray),
              (own.loose_evidence - own.evidence) / 4},
             out);
}

/// Counts the rows of two slots near seven points of the line from the first mean (point 1) to the
/// second (point 5), as a share of an even spread. A valley between the means says two groups.
std::array<double, 7> profile(const Sample& sample, const SlotTally& a, const SlotTally& b,
                              const Point& origin, const Point& direction, double length) {
  std::array<double, 9> counts{};
  double used = 0;
  for (const SlotTally* side : {&a, &b}) {
    for (const int i : side->rows) {
      double along = 0;
      for (int j = 0; j < sample.rows.dims; ++j)
        along += direction[j] * (sample.sketch(i, j) - origin[j]);
      const double at = 2 + along * (4 / length);
      if (!(at > 0 && at < 8)) continue;
      const int bin = static_cast<int>(at);
      counts[bin] += bin + 1 - at;
      counts[bin + 1] += at - bin;
      ++used;
    }
  }
  std::array<double, 7> shares;
  for (int k = 0; k < 7; ++k) shares[k] = 16 * (counts[k + 1] + 0.2) / (used + 2);
  return shares;
}

/// What is the same for a pair in either order, or only swaps.
struct Relation {
  double merge_gain = 0;  ///< The log Bayes factor of one cluster against two.
  double loose_merge_gain = 0;
  double entropy = 0;
  double separation = 0;  ///< The gap between the means in standard deviations, on the best line.
  double plain_separation = 0;
  double column_separation = 0;
  double spread_ratio = 0;  ///< On the best line, as (a - b) / (a + b).
  double shape_gap = 0;
  double distance = 0;
  std::array<double, 2> remoteness{};  ///< Of each mean from the other slot.
  std::array<double, 7> profile{};
};

Relation relate(const Sample& sample, const SlotState& state, const SlotPrior& loose,
                const Tallies& tallies, Index a, Index b) {
  const int dims = sample.rows.dims;
  const Student& first = state.slots[a].student;
  const Student& second = state.slots[b].student;
  Relation relation;
  Point gap;
  for (int j = 0; j < dims; ++j) {
    gap[j] = second.mean[j] - first.mean[j];
    relation.distance += gap[j] * gap[j];
    const double variance = (first.scale[packed(j, j)] + second.scale[packed(j, j)]) / 2;
    relation.column_separation = std::max(relation.column_separation, gap[j] * gap[j] / variance);
  }
  Symmetric average;
  Symmetric root;
  for (int e = 0; e < packed_size(dims); ++e) average[e] = (first.scale[e] + second.scale[e]) / 2;
  const double log_det = cholesky(average.data(), dims, root.data());
  relation.shape_gap = (log_det - (first.log_det + second.log_det) / 2) / dims;
  Point direction = gap;
  const double length = solve(root.data(), dims, direction.data()) + 1e-30;
  const double spread_a =
      std::sqrt(std::abs(quadratic(first.scale.data(), dims, direction.data())));
  const double spread_b =
      std::sqrt(std::abs(quadratic(second.scale.data(), dims, direction.data())));
  relation.separation = 2 * length / (spread_a + spread_b + 1e-15);
  relation.spread_ratio = (spread_a - spread_b) / (spread_a + spread_b + 1e-15);
  relation.plain_separation =
      relation.distance / std::sqrt(std::abs(quadratic(average.data(), dims, gap.data())) + 1e-30);
  relation.column_separation = std::sqrt(relation.column_separation);
  relation.distance = std::sqrt(relation.distance);
  Point copy = gap;
  relation.remoteness = {whiten(second.root.data(), dims, gap.data()),
                         whiten(first.root.data(), dims, copy.data())};

  const SlotTally& tally_a = tallies.slots[a];
  const SlotTally& tally_b = tallies.slots[b];
  const auto count = std::ssize(state.slots);
  if (tallies.pairs[a * count + b].handed + tallies.pairs[b * count + a].handed > 0.01) {
    relation.entropy = split_entropy(state.slots[a].weights.data(), state.slots[b].weights.data(),
                                     sample.rows.stride());
  }
  if (relation.separation < 7) {
    relation.profile = profile(sample, tally_a, tally_b, first.mean, direction, length);
  }
  const Moments both = combine(state.slots[a].moments, state.slots[b].moments, dims);
  relation.merge_gain =
      log_evidence(state.prior, both) - tally_a.evidence - tally_b.evidence - relation.entropy;
  relation.loose_merge_gain = log_evidence(loose, both) - tally_a.loose_evidence -
                              tally_b.loose_evidence - relation.entropy;
  return relation;
}

void describe_pair(const SlotState& state, const Tallies& tallies, const Relation& relation,
                   Index a, Index b, float* out) {
  const auto count = std::ssize(state.slots);
  const int dims = state.prior.dims;
  const Slot& first = state.slots[a];
  const Slot& second = state.slots[b];
  const double size_a = first.moments.size;
  const double size_b = second.moments.size;
  const double smaller = std::min(size_a, size_b) + 1;
  const double gain = relation.merge_gain;
  const bool siblings = first.parent >= 0 && first.parent == second.parent;
  out = put({gain / 4,
             std::clamp(gain / 3, -3.0, 3.0),
             8 * gain / (size_a + size_b),
             gain / smaller,
             (gain + relation.entropy) / 8,
             relation.loose_merge_gain / 4,
             4 * relation.entropy / smaller,
             relation.separation / 2,
             std::clamp(relation.separation - 3, -3.0, 3.0),
             relation.plain_separation / 2,
             relation.column_separation / 2,
             4 * relation.shape_gap,
             2 * relation.distance,
             (a < b ? 4 : -4) * relation.spread_ratio,
             (size_a - size_b) / smaller,
             (first.student.log_det - second.student.log_det) / dims,
             flag(outranks(state, b, a)),
             flag(first.cluster == second.cluster),
             flag(siblings),
             siblings ? std::min(first.split_gain, second.split_gain) / 4 : 0,
             smaller / 8,
             -2 * tallies.pairs[a * count + b].chain_links},
            out);
  const PairTally& forth = tallies.pairs[a * count + b];
  const PairTally& back = tallies.pairs[b * count + a];
  const double links = forth.links + back.links;
  const double saddle = forth.chain_saddle;
  const bool chained = saddle > -HUGE_VAL;
  const double border = (forth.link_crowding + back.link_crowding) / (links + 1e-9);
  for (const Index own : {a, b}) {
    const PairTally& pair = own == a ? forth : back;
    const SlotTally& tally = tallies.slots[own];
    const double size = state.slots[own].moments.size + 0.1;
    out = put({relation.remoteness[own == std::min(a, b) ? 0 : 1] / (4 * dims),
               20 * pair.handed / size, pair.handed, 20 * pair.links / size, pair.links,
               chained ? 5 * (tally.crowding - saddle) : 0, chained ? 5 * (tally.peak - saddle) : 0,
               links > 0 ? 5 * (tally.crowding - border) : 0},
              out);
  }
  const std::array<double, 7>& shares = relation.profile;
  for (int k = 0; k < 7; ++k) *out++ = static_cast<float>(shares[a < b ? k : 6 - k]);
  const double valley = std::min({shares[2], shares[3], shares[4]});
  const double lower_peak = std::min(std::max({shares[0], shares[1], shares[2]}),
                                     std::max({shares[4], shares[5], shares[6]}));
  const double dip = (lower_peak - valley) / (lower_peak + valley + 1e-9);
  put({flag(links > 0), 4 * dip, dip * std::sqrt((lower_peak + valley) * (size_a + size_b) / 16)},
      out);
}

}  // namespace

SlotView describe(const Sample& sample, const SlotState& state, int round, bool settled,
                  std::vector<double> earlier) {
  const auto count = std::ssize(state.slots);
  SlotView view{static_cast<int>(count), Floats(count * slot_features),
                Floats(count * count * pair_features), std::move(earlier)};
  const SlotPrior loose = rescale_prior(state.prior, 0.2);
  const Tallies tallies = tally(sample, state, loose);
  const int dims = sample.rows.dims;
  const double doubt = 1 - std::ranges::max(view.earlier);
  for (Index a = 0; a < count; ++a) {
    float* out = describe_slot(sample, state, state.slots[a], tallies.slots[a], tallies.crowding,
                               &view.slots[a * slot_features]);
    put({dims - 3.0, static_cast<double>(sample.columns - dims) / 8,
         std::log(static_cast<double>(sample.rows.count) / 200), 4 * sample.missing_share,
         4 * sample.coarseness, settled ? -2.0 : std::min(round, 3), 30 * state.prior.mean_count,
         3 * doubt},
        out);
    constexpr int same_slot_feature = 21;  // Other pairs have their chain's links here, negated.
    view.pairs[(a * count + a) * pair_features + same_slot_feature] = 3;
    for (Index b = a + 1; b < count; ++b) {
      const Relation relation = relate(sample, state, loose, tallies, a, b);
      describe_pair(state, tallies, relation, a, b, &view.pairs[(a * count + b) * pair_features]);
      describe_pair(state, tallies, relation, b, a, &view.pairs[(b * count + a) * pair_features]);
    }
  }
  squash(view.slots);
  squash(view.pairs);
  return view;
}

}  // namespace posterity
