// A first look at a table, which removes all that its units and its order of rows and columns say.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cluster/space.h"

namespace posterity {

struct Survey {
  /// The columns that vary, centred on their medians and turned so that the longer tail points up.
  std::vector<ColumnMap> columns;
  /// The rows that hold a value, in an order that looks random, so any prefix is a fair sample.
  /// Copies of a record are left out where they cannot be chance and are too few to be a group.
  std::vector<Index> rows;
  double missing_share = 0;  ///< Of the cells in those columns and in rows that hold a value.
};

/// Both orders come from hashes of the cells' ranks, so they follow the contents alone.
[[nodiscard]] Survey survey(MatrixView points);

}  // namespace posterity
