#pragma once

#include <vector>

#include "cluster/mixture.h"
#include "cluster/networks/slots/model.h"

namespace posterity {

struct SlotAnswer {
  FittedMixture mixture;
  std::vector<double> count_posterior;
};

/// Runs the model's searches on a table with at least one column that varies, and combines them.
[[nodiscard]] SlotAnswer infer_slots(const SlotModel& model, MatrixView points,
                                     const Survey& survey, const ClusterOptions& options);

/// Turns a posterior over the m components that have rows into one over all k components, for k
/// uniform and Dirichlet(1) weights. Given m the rows say nothing more about k, and
/// P(m | k) is proportional to C(k, m) / C(rows + k - 1, rows).
[[nodiscard]] std::vector<double> count_empty_components(const std::vector<double>& occupied,
                                                         Index rows);

}  // namespace posterity
