#pragma once

#include <cmath>

#include "posterity/predict.h"

namespace posterity {

/// Normal inputs, and the target that `target(row)` gives.
DataSet normal_table(Index rows, Index columns, int num_classes, Random& random, auto target) {
  DataSet table{Matrix(rows, columns), {}, num_classes, std::vector<bool>(columns)};
  for (Index i = 0; i < rows; ++i) {
    for (double& x : table.inputs.row(i)) x = random.normal();
    table.targets.push_back(target(table.inputs.row(i)));
  }
  return table;
}

inline DataSet some_rows(const DataSet& table, Index begin, Index end) {
  const Index columns = table.inputs.cols();
  return {Matrix({table.inputs.data() + begin * columns, end - begin, columns}),
          {table.targets.begin() + begin, table.targets.begin() + end},
          table.num_classes,
          table.is_category};
}

}  // namespace posterity
