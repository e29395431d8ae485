// Beside a remote group, the network takes near ones for subgroups of one, and the table's units
// blur them. So each family of clusters that lies far from all others is clustered again, as a
// table of its own.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "cluster/search/infer.h"
#include "cluster/search/valleys.h"

namespace posterity {

struct ClusterFamily {
  std::vector<int> clusters;
  std::vector<int> rows;  ///< Of the sample.
};

/// The families that have more than a few rows, or none if one has nearly all of them.
[[nodiscard]] std::vector<ClusterFamily> find_families(const Sample& sample,
                                                       const SlotState& state);

/// Clusters some of the table's rows. It gives nothing if they do not vary.
using ClusterAlone = std::function<std::optional<SlotAnswer>(MatrixView rows)>;

/// Adds the clusters that families show alone, up to `most` in all, and the doubt about more to
/// P(k). Returns whether the slots changed.
bool divide_families(const Sample& sample, MatrixView points,
                     std::span<const ClusterFamily> families, int most,
                     const ClusterAlone& cluster_alone, Division& found);

}  // namespace posterity
