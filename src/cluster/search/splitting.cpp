// Tries cuts of each slot, lets the two pieces compete for its rows, and makes the best splits.
#include <algorithm>
#include <cmath>
#include <functional>

#include "cluster/search/cuts.h"

namespace posterity {
namespace {

struct Split {
  double gain = -HUGE_VAL;
  Cut cut;
  Student kept;
  Student piece;
};

/// Lets two slots compete for the members, starting from `cut`.
Split refine(const Members& members, const Slot& slot, const SlotPrior& prior, const Cut& cut,
             int sweeps, SlotState& pair) {
  if (cut.empty()) return {};
  const Rows& rows = members.rows;
  pair.prior = prior;
  pair.totals = members.weights;
  pair.slots.resize(2);
  for (Slot& side : pair.slots) {
    side.student = slot.student;
    side.weights = members.weights;
  }
  for (Index i = 0; i < rows.count; ++i) {
    pair.slots[0].weights[i] *= 1 - cut[i];
    pair.slots[1].weights[i] *= cut[i];
  }
  read_rows(rows, pair);
  for (int step = 0; step < sweeps; ++step) {
    // The pooled shape still spans the gap that this split may open, so the pair pools its own.
    if (prior.family == Family::general && step % 2 == 0) {
      pair.prior = prior;
      update_prior(pair, rows.dims + 2);
    }
    sweep(rows, pair);
    if (pair.slots.size() < 2) return {};
  }
  const Slot& kept = pair.slots[0];
  const Slot& piece = pair.slots[1];
  Split split{.gain = log_evidence(pair.prior, kept.moments) +
                      log_evidence(pair.prior, piece.moments) +
                      split_entropy(kept.weights.data(), piece.weights.data(), rows.stride()),
              .cut = Cut(rows.count),
              .kept = kept.student,
              .piece = piece.student};
  for (Index i = 0; i < rows.count; ++i) split.cut[i] = piece.weights[i] / members.weights[i];
  return split;
}

/// Takes the cut's share of the given rows away from `slot`, and returns it as a slot like it.
Slot carve(Slot& slot, std::span<const int> rows, const Cut& cut) {
  Slot piece = slot;
  std::ranges::fill(piece.weights, 0);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    piece.weights[rows[i]] = slot.weights[rows[i]] * cut[i];
    slot.weights[rows[i]] -= piece.weights[rows[i]];
  }
  return piece;
}

struct Proposal {
  int slot = 0;
  std::vector<int> rows;
  Split split;
};

/// Proposes the best split of the slot's bulk, and one of its fringe.
void propose(const Sample& sample, const SlotState& state, int index, Random& random,
             SlotState& pair, std::vector<Proposal>& proposals) {
  const Slot& slot = state.slots[index];
  const Members members = gather(sample, slot);
  if (members.rows.count < 2) return;
  const double whole =
      log_evidence(state.prior, measure(members.rows, members.weights.data(), slot.student));
  const int sweeps = sample.missing_share > 0.1 ? 5 : 3;
  const auto attempt = [&](const Cut& cut, int steps) {
    Split split = refine(members, slot, state.prior, cut, steps, pair);
    split.gain -= whole;
    return split;
  };
  if (slot.moments.size > 3.5) {
    Split across = attempt(cut_across_gap(members, random), sweeps);
    const bool lengthwise = random.chance(state.prior.family == Family::general ? 0.7 : 0.5);
    Split other = attempt(lengthwise ? cut_across_length(members, slot, random)
                                     : cut_out_core(sample, members, random),
                          sweeps + 1);
    proposals.push_back(
        {index, members.chosen, std::move(other.gain > across.gain ? other : across)});
  }
  proposals.push_back({index, members.chosen, attempt(cut_off_fringe(members, slot, random), 2)});
}

}  // namespace

void halve_largest_slot(const Sample& sample, SlotState& state, int cluster, Random& random) {
  Slot& slot =
      *std::ranges::max_element(state.slots, {}, [](const Slot& s) { return s.moments.size; });
  const Members members = gather(sample, slot);
  Slot piece = carve(slot, members.chosen, cut_across_length(members, slot, random));
  piece.cluster = cluster;
  state.slots.push_back(std::move(piece));
  read_rows(sample.rows, state);
}

void split_slots(const Sample& sample, SlotState& state, int max_slots, Random& random) {
  std::vector<Proposal> proposals;
  SlotState pair;
  const auto count = static_cast<int>(state.slots.size());
  proposals.reserve(2 * count);
  for (int s = 0; s < count; ++s) {
    state.slots[s].split_gain = -100;
    if (state.slots[s].moments.size > 1.5) propose(sample, state, s, random, pair, proposals);
  }
  std::vector<std::reference_wrapper<const Proposal>> ranked(proposals.begin(), proposals.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const Proposal& p) { return p.split.gain; });
  state.slots.reserve(count + proposals.size());
  // Gaussian clusters are split only where the evidence could be close. For others it is a rough
  // guide, so the network sees every large split.
  const bool general = state.prior.family == Family::general;
  for (const Proposal& proposal : ranked) {
    const auto& [s, rows, split] = proposal;
    if (split.cut.empty()) continue;
    Slot& slot = state.slots[s];
    slot.split_gain = std::max(slot.split_gain, split.gain);
    const bool large = std::min(split.kept.weight, split.piece.weight) > 4;
    const double least = general && large ? -40 : general ? 0 : -7;
    if (std::ssize(state.slots) >= max_slots || split.gain < least) continue;
    if (slot.parent < 0) slot.student = split.kept;
    slot.parent = s;
    Slot piece = carve(slot, rows, split.cut);
    piece.student = split.piece;
    piece.split_gain = split.gain;
    state.slots.push_back(std::move(piece));
  }
  read_rows(sample.rows, state);
  if (general) update_prior(state);
}

}  // namespace posterity
