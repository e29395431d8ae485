#include "cluster/search/tallies.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace posterity {
namespace {

/// Widest paths, by Floyd and Warshall's method. They show that far pieces of a curved group belong
/// together, so the Gaussian family goes no further than direct links.
void follow_chains(std::vector<PairTally>& pairs, Index count, Family family) {
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < count; ++b) {
      PairTally& pair = pairs[a * count + b];
      pair.chain_saddle = std::max(pair.saddle, pairs[b * count + a].saddle);
      if (family == Family::general) pair.chain_links = pair.links + pairs[b * count + a].links;
    }
  }
  for (Index via = 0; family == Family::general && via < count; ++via) {
    for (Index a = 0; a < count; ++a) {
      const PairTally first = pairs[a * count + via];
      for (Index b = 0; first.chain_links > 0 && b < count; ++b) {
        const PairTally& second = pairs[via * count + b];
        PairTally& pair = pairs[a * count + b];
        pair.chain_saddle =
            std::max(pair.chain_saddle, std::min(first.chain_saddle, second.chain_saddle));
        pair.chain_links =
            std::max(pair.chain_links, std::min(first.chain_links, second.chain_links));
      }
    }
  }
}

/// The means over the given rows, which prefer `slot`.
SlotTally tally_rows(const Sample& sample, const Slot& slot, std::span<const int> preferring) {
  const Rows& rows = sample.rows;
  SlotTally own{.rows = {preferring.begin(), preferring.end()},
                .offsets = Cloud(rows.dims, std::ssize(preferring))};
  for (int j = 0; j < rows.dims; ++j) {
    float* offset = own.offsets[j].data();
    const double centre = slot.student.mean[j];
    for (const int i : preferring) *offset++ = static_cast<float>(sample.sketch(i, j) - centre);
  }
  const double a_dimension = 1.0 / std::max(rows.dims, 1);
  for (const int i : preferring) {
    const double share =
        i < rows.exact ? a_dimension : 1 / std::max(rows.seen[i - rows.exact], 1.0);
    const double distance = std::min(slot.distances[i] * share, 1e3);
    own.certainty += slot.weights[i];
    own.distance += distance;
    own.distance_root += std::sqrt(distance);
    own.distance_square += distance * distance;
    own.farthest = std::max(own.farthest, distance);
    own.log_density += sample.log_density[i];
    own.peak = std::max(own.peak, sample.log_density[i]);
    own.tied += sample.tied[i];
  }
  const double a_row = 1 / std::max<double>(std::ssize(preferring), 1);
  for (double* sum : {&own.certainty, &own.distance, &own.distance_root, &own.distance_square,
                      &own.log_density, &own.tied}) {
    *sum *= a_row;
  }
  return own;
}

/// Adds the links from slot a's rows to each other slot's to `pairs`, and returns their number.
Index tally_links(const Sample& sample, std::span<const int> labels, Index a,
                  std::span<const int> preferring, std::span<PairTally> pairs) {
  thread_local std::vector<int> outer;
  outer.resize(std::max(outer.size(), sample.neighbours.size() + 1));
  Index count = 0;
  for (const int i : preferring) {
    for (int k = 0; k < neighbour_count; ++k) {  // Without a branch.
      outer[count] = i * neighbour_count + k;
      count += labels[sample.neighbours[i * neighbour_count + k].row] == a ? 0 : 1;
    }
  }
  for (const int link : std::span(outer).first(count)) {
    const int other = sample.neighbours[link].row;
    PairTally& pair = pairs[labels[other]];
    const double log_density =
        std::min(sample.log_density[link / neighbour_count], sample.log_density[other]);
    pair.links += 1.0 / neighbour_count;
    pair.link_log_density += log_density / neighbour_count;
    pair.saddle = std::max(pair.saddle, log_density);
  }
  return count;
}

/// Sums every slot's share of the given rows, for four slots at a time.
void tally_shares(const SlotState& state, std::span<const int> rows, std::span<PairTally> pairs) {
  constexpr std::size_t ways = 4;
  const std::size_t last = pairs.size() - 1;
  for (std::size_t b = 0; b <= last; b += ways) {
    std::array<const double*, ways> weights;
    std::array<double, ways> sums{};
    for (std::size_t w = 0; w < ways; ++w)
      weights[w] = state.slots[std::min(b + w, last)].weights.data();
    for (const int i : rows) {
      for (std::size_t w = 0; w < ways; ++w) sums[w] += weights[w][i];
    }
    for (std::size_t w = 0; w < ways; ++w) pairs[std::min(b + w, last)].handed = sums[w];
  }
}

}  // namespace

Tallies tally(const Sample& sample, const SlotState& state) {
  const auto count = std::ssize(state.slots);
  const Index rows = sample.rows.count;
  Tallies tallies{.pairs = std::vector<PairTally>(count * count),
                  .loose_prior = rescale_prior(state.prior, 0.2),
                  .log_density = std::reduce(sample.log_density.begin(), sample.log_density.end()) /
                                 static_cast<double>(rows)};
  const std::vector<int> labels = preferred_slots(state, rows);
  std::vector<int> ends(count + 1);
  for (const int label : labels) ++ends[label + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<int> by_slot(rows);
  for (int i = 0; i < rows; ++i) by_slot[ends[labels[i]]++] = i;

  tallies.slots.reserve(count);
  for (Index a = 0, begin = 0; a < count; begin = ends[a++]) {
    const Slot& slot = state.slots[a];
    const std::span preferring = std::span(by_slot).subspan(begin, ends[a] - begin);
    const std::span pairs = std::span(tallies.pairs).subspan(a * count, count);
    SlotTally& own = tallies.slots.emplace_back(tally_rows(sample, slot, preferring));
    if (preferring.empty()) {
      own.log_density = own.peak = tallies.log_density;
    } else {
      const auto outer = static_cast<double>(tally_links(sample, labels, a, preferring, pairs));
      own.inner_links = 1 - outer / static_cast<double>(neighbour_count * preferring.size());
      tally_shares(state, preferring, pairs);
    }
    own.evidence = log_evidence(state.prior, slot.moments);
    own.loose_evidence = log_evidence(tallies.loose_prior, slot.moments);
    own.level_scores.resize(sample.levels.count);
    add_level_scores(sample.levels, slot.levels, slot.weights.data(), own.level_scores.data());
  }
  follow_chains(tallies.pairs, count, state.prior.family);
  return tallies;
}

}  // namespace posterity
