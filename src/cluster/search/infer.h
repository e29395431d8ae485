// From a table to a mixture: the network's searches, then the groups that it cannot see, and then
// what the user knows.
#pragma once

#include <vector>

#include "cluster/networks/slots/model.h"
#include "mixture/mixture.h"

namespace posterity {

struct SlotAnswer {
  FittedMixture mixture;
  std::vector<double> count_posterior;
  /// Empty, or for each row the cluster of its known label, or -1.
  std::vector<int> known_clusters = {};
};

/// For a table with at least one column that varies.
[[nodiscard]] SlotAnswer infer_slots(const SlotModel& model, MatrixView points,
                                     const CanonicalOrder& order, const ClusterOptions& options);

/// Turns a posterior over the m components that have rows into one over all k components, for k
/// uniform and Dirichlet(1) weights. Given m the rows say nothing more about k, and
/// P(m | k) is proportional to C(k, m) / C(rows + k - 1, rows).
[[nodiscard]] std::vector<double> count_empty_components(const std::vector<double>& occupied,
                                                         Index rows);

}  // namespace posterity
