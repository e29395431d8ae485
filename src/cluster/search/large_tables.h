// Tables with more rows than the network takes. It sees a sample, and every row is then assigned.
#pragma once

#include <vector>

#include "cluster/mixture.h"
#include "cluster/networks/slots/model.h"

namespace posterity {

struct RowChoice {
  Space space;
  std::vector<Index> rows;  ///< For the network.
  std::vector<Index> rare;  ///< Those among them that were added for a group that chance misses.
};

/// A fair sample, plus rows of any compact group among those that a fit to the sample leaves
/// remote. A projection is chosen again with some remote rows in view, so that it keeps their
/// direction.
[[nodiscard]] RowChoice choose_rows(const SlotModel& model, MatrixView points, const Survey& survey,
                                    const Space& space, Random random);

/// The same slots, fitted to a larger fair sample and the `rare` rows.
[[nodiscard]] SlotState refit_on_more_rows(SlotState state, MatrixView points, const Survey& survey,
                                           const Space& space, const std::vector<Index>& rare,
                                           Random random);

}  // namespace posterity
