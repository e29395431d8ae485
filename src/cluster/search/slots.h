// Slots are candidate components. These are the steps, none of them learned, that move them.
#pragma once

#include <span>
#include <vector>

#include "cluster/mixture.h"
#include "cluster/search/conjugate.h"
#include "cluster/search/sample.h"

namespace posterity {

struct Slot {
  std::vector<double> weights;    ///< Its share of each row.
  std::vector<double> distances;  ///< Of each row at the last sweep, with that row left out.
  Moments moments;
  Student student;
  int cluster = 0;        ///< At the last grouping.
  bool stray = false;     ///< It holds outliers, so it counts for no cluster and is never fused.
  int parent = -1;        ///< Shared by the pieces of one split.
  double split_gain = 0;  ///< The log Bayes factor of that split, or of the best one not made.
};

struct SlotState {
  SlotPrior prior;
  std::vector<double> totals;  ///< Each row's weight; 0 in the padding.
  std::vector<Slot> slots;
};

/// Recomputes each slot's moments from its weights, and its predictive from those.
void read_rows(const Rows& rows, SlotState& state);

/// Moves the prior towards the slots, and the slots' predictives with it.
void update_prior(SlotState& state, double inertia = 1);

/// Rows choose among the slots by their leave-one-out predictives, and the slots read them again.
/// Slots left with under a third of a row are dropped.
void sweep(const Rows& rows, SlotState& state);

/// For each of the first `rows` rows, the slot with the largest share of it.
[[nodiscard]] std::vector<int> preferred_slots(const SlotState& state, Index rows);

/// Whether slot a comes before slot b in the order of falling size.
[[nodiscard]] inline bool outranks(const SlotState& state, Index a, Index b) {
  const double difference = state.slots[a].moments.size - state.slots[b].moments.size;
  return difference > 0 || (difference == 0 && a < b);
}

/// Up to `count` slots around rows that lie far apart, by turns at peaks of density, in local
/// units and in plain ones.
[[nodiscard]] SlotState seed_slots(const Sample& sample, Family family, int count, Random& random);

/// Tries several ways to split each slot, and makes the most promising splits while there is room.
void split_slots(const Sample& sample, SlotState& state, int max_slots, Random& random);

/// Cuts the largest slot across its length, and gives one half to the new `cluster`.
void halve_largest_slot(const Sample& sample, SlotState& state, int cluster, Random& random);

/// Joins slots of one cluster wherever a single one describes their rows about as well.
void fuse_slots(const Sample& sample, SlotState& state, int max_slots);

/// The slots' predictives as components. The membership is left empty.
[[nodiscard]] FittedMixture mixture_of(const SlotState& state, const Space& space, Index columns);

}  // namespace posterity
