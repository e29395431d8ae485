// Tries cuts of each slot, lets the two pieces compete for its rows, and makes the best splits.
#include <algorithm>
#include <cmath>
#include <optional>

#include "base/context.h"
#include "base/radix_sort.h"
#include "cluster/search/cuts.h"

namespace posterity {
namespace {

/// In the search a split is only a proposal, and is fitted further if it is made. The general
/// family's pieces also have their shared shape to find. A fringe of a few rows takes one less.
constexpr int proposal_sweeps(Family family) { return family == Family::general ? 3 : 2; }
/// Where the evidence decides alone, overlapping pieces need longer to show what they are worth.
constexpr int deciding_sweeps = 12;
/// Gaussian clusters are split only where the evidence could be close. For others it is a rough
/// guide, so the network sees nearly every split into pieces of several rows.
constexpr double least_gaussian_gain = -5.5;
constexpr double least_general_gain = -40;
constexpr double few_rows = 4;
/// A slot of two rows may be two clusters of one, which the Gaussian prior often draws.
constexpr double least_split_size = 1.5;
/// Below this size only the fringe is tried, since either half would have no spread.
constexpr double least_bulk_size = 3.5;
/// What the network is told of a slot for which no split was found.
constexpr double untried_gain = -100;

struct Split {
  double gain = -HUGE_VAL;
  Cut cut;
  Student kept;
  Student piece;
};

/// Splits of one slot.
class Splitter {
 public:
  /// `pair` is space to work in.
  Splitter(const Sample& sample, const SlotPrior& prior, const Slot& slot, SlotState& pair)
      : members(gather(sample, slot)), prior_(prior), slot_(slot), pair_(pair) {
    if (members.rows.count < 2) return;
    Slot whole{.weights = members.weights, .student = slot.student};
    read_rows(members, prior, whole);
    whole_evidence_ = log_evidence(prior, whole);
  }

  /// Lets two slots compete for the members, starting from `cut`.
  [[nodiscard]] Split refine(const Cut& cut, int sweeps) const {
    if (cut.empty()) return {};
    const Rows& rows = members.rows;
    pair_.prior = prior_;
    pair_.totals = members.weights;
    pair_.slots.resize(2);
    for (Slot& side : pair_.slots) {
      side.student = slot_.student;
      side.weights = members.weights;
    }
    for (Index i = 0; i < rows.count; ++i) {
      pair_.slots[0].weights[i] *= 1 - cut[i];
      pair_.slots[1].weights[i] *= cut[i];
    }
    read_rows(members, pair_);
    for (int step = 0; step < sweeps; ++step) {
      // The pooled shape still spans the gap that this split may open, so the pair pools its own.
      if (prior_.family == Family::general && step % 2 == 0) {
        pair_.prior = prior_;
        update_prior(pair_, rows.dims + 2);
      }
      sweep(members, pair_);
      if (pair_.slots.size() < 2) return {};
    }
    const Slot& kept = pair_.slots[0];
    const Slot& piece = pair_.slots[1];
    Split split{.gain = log_evidence(pair_.prior, kept) + log_evidence(pair_.prior, piece) +
                        split_entropy(kept.weights.data(), piece.weights.data(), rows.stride()) -
                        whole_evidence_,
                .cut = Cut(rows.count),
                .kept = kept.student,
                .piece = piece.student};
    for (Index i = 0; i < rows.count; ++i) split.cut[i] = piece.weights[i] / members.weights[i];
    return split;
  }

  /// The best of a few quick splits of the slot's bulk.
  [[nodiscard]] Split propose(Random& random) const {
    Split best;
    const auto attempt = [&](const Cut& cut) {
      Split split = refine(cut, proposal_sweeps(prior_.family));
      if (split.gain > best.gain) best = std::move(split);
    };
    if (members.rows.dims > 0) {
      attempt(cut_across_gap(members, random));
      attempt(cut_across_length(members, slot_, random));
    }
    if (members.levels.columns > 0) {
      attempt(cut_by_contrast(members, random));
      attempt(cut_out_level(members, random));
    }
    return best;
  }

  /// The best well-fitted split into pieces of at least `least_size` rows.
  [[nodiscard]] Split decide(double least_size, Random& random) const {
    Split best;
    if (slot_.moments.size < 2 * least_size || members.rows.count < 2) return best;
    const auto attempt = [&](const Cut& cut) {
      Context::poll();
      Split split = refine(cut, deciding_sweeps);
      if (split.gain <= best.gain) return;
      const auto moved = std::ranges::count_if(split.cut, [](double share) { return share > 0.5; });
      if (std::min({split.kept.weight, split.piece.weight, static_cast<double>(moved),
                    static_cast<double>(members.rows.count - moved)}) >= least_size) {
        best = std::move(split);
      }
    };
    if (members.rows.dims > 0) {
      attempt(cut_across_gap(members, random));
      attempt(cut_across_length(members, slot_, random));
    }
    if (members.levels.columns > 0) attempt(cut_by_contrast(members, random));
    return best;
  }

  Members members;

 private:
  const SlotPrior& prior_;
  const Slot& slot_;
  SlotState& pair_;
  double whole_evidence_ = 0;
};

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

/// `whole` has the rows of all the slots of its cluster, and its two parts take their place.
void divide_cluster(const Sample& sample, SlotState& state, Slot whole, std::span<const int> rows,
                    const Cut& cut) {
  Slot piece = carve(whole, rows, cut);
  piece.cluster = cluster_count(state);
  std::erase_if(state.slots, [&](const Slot& slot) { return slot.cluster == whole.cluster; });
  for (Slot* part : {&whole, &piece}) {
    read_rows(sample, state.prior, *part);
    state.slots.push_back(std::move(*part));
  }
}

struct Proposal {
  int slot = 0;
  std::vector<int> rows;
  Split split;
};

}  // namespace

void split_slots(const Sample& sample, SlotState& state, int max_slots, Random& random) {
  std::vector<Proposal> proposals;
  SlotState pair;
  const auto count = static_cast<int>(state.slots.size());
  proposals.reserve(2 * count);
  for (int s = 0; s < count; ++s) {
    Slot& slot = state.slots[s];
    slot.split_gain = untried_gain;
    if (slot.moments.size < least_split_size) continue;
    const Splitter splitter(sample, state.prior, slot, pair);
    if (splitter.members.rows.count < 2) continue;
    const Members& members = splitter.members;
    if (slot.moments.size > least_bulk_size)
      proposals.push_back({s, members.chosen, splitter.propose(random)});
    if (members.rows.dims == 0) continue;
    const Cut fringe = cut_off_fringe(members, slot, random);
    proposals.push_back(
        {s, members.chosen, splitter.refine(fringe, proposal_sweeps(state.prior.family) - 1)});
  }
  std::vector<Keyed> by_gain;  // A proposal is too large to move about.
  by_gain.reserve(proposals.size());
  for (const Proposal& p : proposals)
    by_gain.push_back({order_key(-p.split.gain), std::ssize(by_gain)});
  sort_by_key(by_gain);
  state.slots.reserve(count + proposals.size());
  const bool general = state.prior.family == Family::general;
  for (const Keyed& next : by_gain) {
    const auto& [s, rows, split] = proposals[next.item];
    if (split.cut.empty()) continue;
    Slot& slot = state.slots[s];
    slot.split_gain = std::max(slot.split_gain, split.gain);
    const bool large = std::min(split.kept.weight, split.piece.weight) > few_rows;
    const double least = !general ? least_gaussian_gain : large ? least_general_gain : 0;
    if (std::ssize(state.slots) >= max_slots || split.gain < least) continue;
    if (slot.parent < 0) slot.student = split.kept;
    slot.parent = s;
    Slot piece = carve(slot, rows, split.cut);
    piece.student = split.piece;
    piece.split_gain = split.gain;
    state.slots.push_back(std::move(piece));
  }
  read_rows(sample, state);
  if (general) update_prior(state);
}

int split_evident_slots(const Sample& sample, SlotState& state, double least_size, Random& random) {
  const Index count = std::ssize(state.slots);
  const Random streams = random.split(random.below(Index{1} << 30U));
  std::vector<std::optional<Slot>> pieces(count);
  parallel_for(count, [&](Index s) {
    Slot& slot = state.slots[s];
    if (slot.split_gain < 0) return;
    SlotState pair;
    Random stream = streams.split(s);
    const Splitter splitter(sample, state.prior, slot, pair);
    const Split split = splitter.decide(least_size, stream);
    slot.split_gain = split.gain - least_gain_a_row * slot.moments.size;
    if (slot.split_gain < 0) return;
    pieces[s] = carve(slot, splitter.members.chosen, split.cut);
    read_rows(sample, state.prior, slot);
    read_rows(sample, state.prior, *pieces[s]);
  });
  for (std::optional<Slot>& piece : pieces) {
    if (piece) state.slots.push_back(std::move(*piece));
  }
  return static_cast<int>(std::ssize(state.slots) - count);
}

bool split_most_evident_cluster(const Sample& sample, SlotState& state, double least_size,
                                Random& random) {
  SlotState pair;
  Proposal best;
  for (int cluster = 0; cluster < cluster_count(state); ++cluster) {
    const Slot whole = cluster_as_slot(sample, state, cluster);
    const Splitter splitter(sample, state.prior, whole, pair);
    Split split = splitter.decide(least_size, random);
    if (split.gain > best.split.gain) best = {cluster, splitter.members.chosen, std::move(split)};
  }
  if (best.split.gain <= 0) return false;
  divide_cluster(sample, state, cluster_as_slot(sample, state, best.slot), best.rows,
                 best.split.cut);
  return true;
}

void halve_cluster(const Sample& sample, SlotState& state, int cluster, Random& random) {
  const Slot whole = cluster_as_slot(sample, state, cluster);
  const Members members = gather(sample, whole);
  const Cut cut = members.rows.dims > 0 ? cut_across_length(members, whole, random)
                                        : cut_by_contrast(members, random);
  divide_cluster(sample, state, whole, members.chosen, cut);
}

}  // namespace posterity
