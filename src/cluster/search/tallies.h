// What the rows say of each slot and each pair of slots, from which the features are made.
#pragma once

#include <cmath>
#include <vector>

#include "cluster/search/slots.h"
#include "kernels/directions.h"

namespace posterity {

/// Means over the rows that prefer one slot.
struct SlotTally {
  std::vector<int> rows;
  Cloud offsets;  ///< Of those, from the slot's mean.
  double certainty = 0;
  double distance = 0;  ///< Squared, for each informed dimension.
  double distance_root = 0;
  double distance_square = 0;
  double farthest = 0;
  double log_density = 0;
  double peak = -HUGE_VAL;
  double tied = 0;
  double inner_links = 0;
  double evidence = 0;
  double loose_evidence = 0;  ///< Under a prior held less firmly. Both are of the numbers alone.
  std::vector<double> level_scores;  ///< Of every row, if there are discrete columns.
};

/// Sums over the rows that prefer the first of two slots.
struct PairTally {
  double handed = 0;  ///< The second slot's share of them.
  double links = 0;   ///< Their nearest neighbours that prefer the second slot.
  double link_log_density = 0;
  double saddle = -HUGE_VAL;  ///< The highest log_density on such a link.
  /// Over the best chain of slots between the two: its lowest saddle, and its fewest links.
  double chain_saddle = -HUGE_VAL;
  double chain_links = 0;
};

struct Tallies {
  std::vector<SlotTally> slots;
  std::vector<PairTally> pairs;
  SlotPrior loose_prior;
  double log_density = 0;
};

[[nodiscard]] Tallies tally(const Sample& sample, const SlotState& state);

}  // namespace posterity
