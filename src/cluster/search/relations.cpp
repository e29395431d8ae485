#include "cluster/search/relations.h"

#include <algorithm>
#include <cmath>

namespace posterity {
namespace {

/// Farther apart than this, no row lies between two slots, and the profile is left at zero.
constexpr double profiled_separation = 7;

/// The discrete columns' log odds of b against a, as the two slots' predictives have them.
struct LevelOdds {
  std::array<double, 2> means{};
  std::array<double, 2> variances{};
  double largest_distance = 0;  ///< Bhattacharyya's, of one column.
};

LevelOdds relate_levels(const LevelRows& rows, const Slot& a, const Slot& b,
                        LevelRelation& relation) {
  const LevelPrior& prior = *rows.prior;
  LevelOdds odds;
  std::array<double, 3> largest{};
  double sum = 0;
  double square = 1e-12;
  for (int j = 0; j < prior.columns(); ++j) {
    double overlap = 0;
    std::array<double, 2> first{};
    for (int l = prior.first[j]; l < prior.first[j + 1]; ++l) {
      const std::array chances{a.levels.probabilities[l], b.levels.probabilities[l]};
      const double log_odds = b.levels.scores[2 * l] - a.levels.scores[2 * l];
      overlap += std::sqrt(chances[0] * chances[1]);
      for (const int side : {0, 1}) {
        first[side] += chances[side] * log_odds;
        odds.variances[side] += chances[side] * log_odds * log_odds;
      }
    }
    for (const int side : {0, 1}) {
      odds.means[side] += first[side];
      odds.variances[side] -= first[side] * first[side];
    }
    double distance = std::max(-std::log(overlap), 0.0);
    sum += distance;
    square += distance * distance;
    for (double& kept : largest) {
      if (distance > kept) std::swap(distance, kept);
    }
  }
  const auto gap = [](double distance) { return std::sqrt(8 * std::max(distance, 0.0)); };
  relation.separations = {gap(sum), gap(sum - largest[0]),
                          gap(sum - largest[0] - largest[1] - largest[2])};
  relation.differing_columns = sum * sum / square;
  odds.largest_distance = largest[0];
  return odds;
}

double log_overdispersion(const SlotTally& a, const SlotTally& b, const LevelOdds& odds) {
  double found = 0.5;  // Half a nat squared on each side keeps the ratio near 1 for like slots.
  double expected = 0.5;
  for (const int side : {0, 1}) {
    for (const int i : (side == 0 ? a : b).rows) {
      const double offset = b.level_scores[i] - a.level_scores[i] - odds.means[side];
      found += offset * offset;
      expected += std::max(odds.variances[side], 0.0);
    }
  }
  return std::log(found / expected);
}

/// The line is that of the log odds, of numbers and discrete columns together.
void set_profile(const SlotTally& a, const SlotTally& b, const PairLines& lines, Index lane,
                 const LevelOdds& odds, Relation& relation) {
  const double length = lines.length[lane];
  const double step = 4 / (length + std::max(odds.means[1] - odds.means[0], 0.0));
  Point direction;
  for (int j = 0; j < a.offsets.dims(); ++j) direction[j] = step * lines.direction[j][lane];
  thread_local std::vector<float> along;
  along.resize(a.offsets.stride() + b.offsets.stride() + row_block);
  float* next = along.data();
  for (const SlotTally* side : {&a, &b}) {
    project_cloud(side->offsets, direction.data(), side == &a ? 2 : 2 + step * length, next);
    for (std::size_t k = 0; !a.level_scores.empty() && k < side->rows.size(); ++k) {
      const int i = side->rows[k];
      next[k] += static_cast<float>(step * (b.level_scores[i] - a.level_scores[i] - odds.means[0]));
    }
    next += side->rows.size();
  }
  std::fill_n(next, row_block, NAN);
  const std::array counts = count_near_points(std::span(along).first(padded(next - along.data())));
  std::array<double, 7>& shares = relation.profile;
  const double even = 16 / (counts[0] + 2);
  for (int k = 0; k < 7; ++k) shares[k] = (counts[k + 1] + 0.2) * even;
  relation.valley = std::min({shares[2], shares[3], shares[4]});
  relation.lower_peak = std::min(std::max({shares[0], shares[1], shares[2]}),
                                 std::max({shares[4], shares[5], shares[6]}));
}

/// All but the gains from merging. The pair is in the given lane of `lines`.
Relation relate(const Sample& sample, const SlotState& state, const Tallies& tallies, Index a,
                Index b, const PairLines& lines, Index lane) {
  const Slot& first = state.slots[a];
  const Slot& second = state.slots[b];
  const SlotTally& tally_a = tallies.slots[a];
  const SlotTally& tally_b = tallies.slots[b];
  const double spreads = lines.spreads[0][lane] + lines.spreads[1][lane] + 1e-15;
  const double own_log_det = (first.student.log_det + second.student.log_det) / 2;
  Relation relation{
      .separation = 2 * lines.length[lane] / spreads,
      .plain_separation = lines.plain_separation[lane],
      .column_separation = lines.column_separation[lane],
      .spread_ratio = (lines.spreads[0][lane] - lines.spreads[1][lane]) / spreads,
      .shape_gap = (lines.log_det[lane] - own_log_det) / std::max(sample.rows.dims, 1),
      .distance = lines.distance[lane],
      .remoteness = {lines.remoteness[0][lane], lines.remoteness[1][lane]}};
  LevelOdds odds;
  if (sample.levels.columns > 0) {
    LevelRelation& levels = relation.levels;
    odds = relate_levels(sample.levels, first, second, levels);
    levels.merge_gain = level_merge_gain(sample.levels, first, second);
    levels.log_overdispersion = log_overdispersion(tally_a, tally_b, odds);
    levels.number_separation = relation.separation;
    const double gap = levels.separations[0];
    relation.separation = std::hypot(relation.separation, gap);
    relation.plain_separation = std::hypot(relation.plain_separation, gap);
    relation.column_separation =
        std::max(relation.column_separation, std::sqrt(8 * odds.largest_distance));
    for (double& remoteness : relation.remoteness) remoteness += gap * gap;
  }
  if (relation.separation < profiled_separation) {
    set_profile(tally_a, tally_b, lines, lane, odds, relation);
  }

  const auto count = std::ssize(state.slots);
  if (tallies.pairs[a * count + b].handed + tallies.pairs[b * count + a].handed > 0.01) {
    relation.entropy =
        split_entropy(first.weights.data(), second.weights.data(), sample.rows.stride());
  }
  return relation;
}

}  // namespace

Discriminant::Discriminant(const Student& a, const Student& b, int dims)
    : dims(dims), origin(a.mean) {
  Symmetric average;
  Symmetric root;
  for (int j = 0; j < dims; ++j) direction[j] = b.mean[j] - a.mean[j];
  for (int e = 0; e < packed_size(dims); ++e) average[e] = (a.scale[e] + b.scale[e]) / 2;
  cholesky(average.data(), dims, root.data());
  length = solve(root.data(), dims, direction.data()) + 1e-30;
  spreads = {std::sqrt(std::abs(quadratic(a.scale.data(), dims, direction.data()))),
             std::sqrt(std::abs(quadratic(b.scale.data(), dims, direction.data())))};
}

double shared_separation(const Observations& data, const Slot& a, const Slot& b) {
  LevelRelation levels;
  if (data.levels.columns > 0) relate_levels(data.levels, a, b, levels);
  return std::hypot(Discriminant(a.student, b.student, data.rows.dims).separation(),
                    levels.separations[1]);
}

void relate_slots(const Sample& sample, const SlotState& state, const Tallies& tallies,
                  const std::function<void(Index, Index, const Relation&)>& take) {
  const SlotColumns slots = side_by_side(state.slots, sample.rows.dims);
  PairLines lines;
  for (Index a = 0; a < slots.count; ++a) {
    for (Index first = a + 1; first < slots.count; first += row_block) {
      draw_lines(slots, a, first, lines);
      const PairValues evidence = union_evidence(slots, state.prior.view(), a, first);
      const PairValues loose = union_evidence(slots, tallies.loose_prior.view(), a, first);
      for (Index b = first; b < std::min(first + row_block, slots.count); ++b) {
        Relation relation = relate(sample, state, tallies, a, b, lines, b - first);
        const SlotTally& tally_a = tallies.slots[a];
        const SlotTally& tally_b = tallies.slots[b];
        const double rest = relation.levels.merge_gain - relation.entropy +
                            state.slots[a].moments.entropy + state.slots[b].moments.entropy;
        relation.merge_gain = evidence[b - first] - tally_a.evidence - tally_b.evidence + rest;
        relation.loose_merge_gain =
            loose[b - first] - tally_a.loose_evidence - tally_b.loose_evidence + rest;
        take(a, b, relation);
      }
    }
  }
}

}  // namespace posterity
