// First guesses at how to divide the rows of one slot in two. An empty cut means none was found.
#pragma once

#include <vector>

#include "cluster/search/slots.h"
#include "kernels/directions.h"

namespace posterity {

/// The rows in which one slot has a share.
struct Members : Observations {
  std::vector<int> chosen;
  std::vector<double> weights;
  std::vector<float> rough_weights;
  Cloud offsets;  ///< From the slot's mean, with zero for a missing cell.
  Cloud white;    ///< The same, whitened by the slot's scale.
};

[[nodiscard]] Members gather(const Sample& sample, const Slot& slot);

/// For each member, the share that goes to the new piece.
using Cut = std::vector<double>;

/// Across the direction, among the columns and some pursued ones, that looks most like two groups.
[[nodiscard]] Cut cut_across_gap(const Members& members, Random& random);

/// Through the mean, across a direction near the longest axis.
[[nodiscard]] Cut cut_across_length(const Members& members, const Slot& slot, Random& random);

/// By the sign of the strongest contrast among the discrete columns.
[[nodiscard]] Cut cut_by_contrast(const Members& members, Random& random);

/// The rows that have one level, which is likelier the more evenly it divides them.
[[nodiscard]] Cut cut_out_level(const Members& members, Random& random);

/// One of the worst-explained rows, with those close to it.
[[nodiscard]] Cut cut_off_fringe(const Members& members, const Slot& slot, Random& random);

}  // namespace posterity
