#include "cluster/search/tallies.h"

#include <algorithm>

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

}  // namespace

Tallies tally(const Sample& sample, const SlotState& state) {
  const auto count = std::ssize(state.slots);
  const Rows& rows = sample.rows;
  Tallies tallies{std::vector<SlotTally>(count), std::vector<PairTally>(count * count),
                  rescale_prior(state.prior, 0.2)};
  std::vector<int> labels = preferred_slots(state, rows.count);
  std::vector<int> sizes(count);
  for (const int label : labels) ++sizes[label];
  for (Index a = 0; a < count; ++a) {
    tallies.slots[a].rows.reserve(sizes[a]);
    tallies.slots[a].offsets = Cloud(rows.dims, sizes[a]);
  }
  for (Index i = 0; i < rows.count; ++i) {
    const int a = labels[i];
    SlotTally& own = tallies.slots[a];
    const double seen = std::max(i < rows.exact ? rows.dims : rows.seen[i - rows.exact], 1.0);
    const double distance = std::min(state.slots[a].distances[i] / seen, 1e3);
    for (int j = 0; j < rows.dims; ++j) {
      own.offsets[j][own.rows.size()] =
          static_cast<float>(sample.sketch(i, j) - state.slots[a].student.mean[j]);
    }
    own.rows.push_back(static_cast<int>(i));
    own.certainty += state.slots[a].weights[i];
    own.distance += distance;
    own.distance_root += std::sqrt(distance);
    own.distance_square += distance * distance;
    own.farthest = std::max(own.farthest, distance);
    own.log_density += sample.log_density[i];
    own.peak = std::max(own.peak, sample.log_density[i]);
    own.tied += sample.tied[i];
    tallies.log_density += sample.log_density[i];
    int outer_links = 0;
    for (int k = 0; k < neighbour_count; ++k) {
      const int other = sample.neighbours[i * neighbour_count + k].row;
      if (labels[other] == a) continue;
      ++outer_links;
      PairTally& pair = tallies.pairs[a * count + labels[other]];
      const double log_density = std::min(sample.log_density[i], sample.log_density[other]);
      pair.links += 1.0 / neighbour_count;
      pair.link_log_density += log_density / neighbour_count;
      pair.saddle = std::max(pair.saddle, log_density);
    }
    own.inner_links += 1 - static_cast<double>(outer_links) / neighbour_count;
  }
  std::vector<const double*> weights(count);
  for (Index b = 0; b < count; ++b) weights[b] = state.slots[b].weights.data();
  tallies.log_density /= static_cast<double>(rows.count);
  for (Index a = 0; a < count; ++a) {
    SlotTally& own = tallies.slots[a];
    for (const int i : own.rows) {
      for (Index b = 0; b < count; ++b) tallies.pairs[a * count + b].handed += weights[b][i];
    }

    for (double* sum : {&own.certainty, &own.distance, &own.distance_root, &own.distance_square,
                        &own.log_density, &own.tied, &own.inner_links}) {
      *sum /= std::max<double>(std::ssize(own.rows), 1);
    }
    if (own.rows.empty()) own.log_density = own.peak = tallies.log_density;
    own.evidence = log_evidence(state.prior, state.slots[a].moments);
    own.loose_evidence = log_evidence(tallies.loose_prior, state.slots[a].moments);
    own.level_scores.resize(sample.levels.count);
    add_level_scores(sample.levels, state.slots[a].levels, state.slots[a].weights.data(),
                     own.level_scores.data());
  }
  follow_chains(tallies.pairs, count, state.prior.family);
  return tallies;
}

}  // namespace posterity
