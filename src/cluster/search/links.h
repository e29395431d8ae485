// Which Gaussian pieces belong together, because no valley of density lies between them.
#pragma once

#include <span>
#include <vector>

#include "cluster/search/slots.h"

namespace posterity {

struct RowOnLine {
  double position = 0;
  double weight = 0;
  int side = 0;  ///< The Gaussian that is fitted to it, 0 or 1; -1 for neither.
};

/// The log likelihood ratio of two Gaussians on a line against the nearest density with one mode.
/// Where the rows have one mode, the ratio's expectation is at most 1, however skewed or flat they
/// are, but for what the Gaussians gain from being fitted. It is minus infinity if they have one
/// mode themselves.
[[nodiscard]] double valley_evidence(std::span<const RowOnLine> rows);

struct Link {
  double evidence = 0;  ///< For a valley.
  int a = 0;
  int b = 0;
};

/// Kruskal's spanning tree of the slots, whose links have the least evidence of a valley, in that
/// order.
[[nodiscard]] std::vector<Link> spanning_links(const Sample& part, const SlotState& state);

/// Entry k - 1 is the probability of k groups.
[[nodiscard]] std::vector<double> group_counts(std::span<const Link> tree, Index pieces);

/// Each piece's group, named by one of its pieces, once the given links hold.
[[nodiscard]] std::vector<int> joined_groups(std::span<const Link> links, Index pieces);

}  // namespace posterity
