// The steps, none of them learned, that make, split and fuse the slots of a search.
#pragma once

#include <vector>

#include "cluster/search/sample.h"

namespace posterity {

/// Whether slot a comes before slot b in the order of falling size.
[[nodiscard]] inline bool outranks(const SlotState& state, Index a, Index b) {
  const double difference = state.slots[a].moments.size - state.slots[b].moments.size;
  return difference > 0 || (difference == 0 && a < b);
}

/// A weight of 1 for each row, and 0 for the padding.
[[nodiscard]] std::vector<double> unit_totals(const Rows& rows);

/// Gives each row a total of 1, or of 0 if it is far from every slot and would stretch the nearest.
/// The slots then share the rows out, which need not be those that they were fitted to.
void leave_out_outliers(const Sample& sample, SlotState& state);

/// Numbers the clusters from 0 without gaps. Those below `fixed` keep their numbers.
void renumber_clusters(SlotState& state, int fixed = 0);

/// Of clusters that are so numbered.
[[nodiscard]] int cluster_count(const SlotState& state);

/// Up to `count` slots around rows that lie far apart, by turns at peaks of density, in local
/// units and in plain ones.
[[nodiscard]] SlotState seed_slots(const Sample& sample, Family family, int count, Random& random);

/// Tries a few ways to split each slot, and makes the most promising splits while there is room.
void split_slots(const Sample& sample, SlotState& state, int max_slots, Random& random);

/// Splits each slot for which two of at least `least_size` rows have more evidence, unless its
/// `split_gain` says that this was tried before. Returns how many it split.
int split_evident_slots(const Sample& sample, SlotState& state, double least_size, Random& random);

/// Replaces one cluster by two of one slot and at least `least_size` rows each, where that gains
/// the most evidence over a single slot. Returns whether there was such a cluster.
bool split_most_evident_cluster(const Sample& sample, SlotState& state, double least_size,
                                Random& random);

/// Replaces a cluster by two of one slot each, cutting it across its length.
void halve_cluster(const Sample& sample, SlotState& state, int cluster, Random& random);

/// Puts `parts`, whose weights are on the given rows alone, in the place of those rows' cluster.
void replace_cluster(SlotState& state, int cluster, std::span<const int> rows, SlotState parts);

/// One slot with the rows of all the slots of a cluster.
[[nodiscard]] Slot cluster_as_slot(const Sample& sample, const SlotState& state, int cluster);

/// Joins slots of one cluster wherever a single one describes their rows about as well.
void fuse_slots(const Sample& sample, SlotState& state, int max_slots);

/// Joins any two slots whose evidence is not enough above that of one, with `price` nats on top.
void fuse_needless_slots(const Observations& sample, SlotState& state, double price);

}  // namespace posterity
