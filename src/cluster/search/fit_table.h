// The one place where a fit chooses its space and standardises the rows that it learns from.
#pragma once

#include <cstdint>
#include <vector>

#include "cluster/canonical_order.h"
#include "cluster/networks/slots/settings.h"
#include "posterity/random.h"

namespace posterity {

/// Numbers of some rows, standardised and shaped, and spread over the step to which they were
/// rounded, so that ties are not groups.
struct ShapedRows {
  Matrix values;
  std::vector<double> tied;  ///< The share of each row's cells whose value is common in its column.
  double coarseness = 0;     ///< The mean width over which a cell was spread.
};

struct FitTable {
  MatrixView points;
  Space space;
  std::vector<Index> fair_rows;  ///< The first rows of the canonical order; often all.
  ShapedRows shaped;             ///< Of those.
  Random random;
  std::vector<std::int32_t> places = {};  ///< Of each row of the table among them, or -1.

  /// For any rows of the table. Those that are not among the fair ones are shaped now.
  [[nodiscard]] ShapedRows rows(std::span<const Index> wanted) const;
};

/// Chooses the columns' warps, weights and any projection. `points` must outlive the result.
[[nodiscard]] FitTable prepare_table(MatrixView points, const CanonicalOrder& order,
                                     const SlotSettings& settings, Random random);

}  // namespace posterity
