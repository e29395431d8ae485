#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "posterity/cluster.h"

namespace posterity {

/// Throws InputError unless `assignment` places every row of `points` in one of its clusters.
inline void require_matching(MatrixView points, const Assignment& assignment) {
  const Index rows = points.rows();
  if (rows == 0 || points.cols() == 0) throw InputError("the table has no rows or no columns.");
  if (std::ssize(assignment.labels) != rows || std::ssize(assignment.outliers) != rows ||
      assignment.responsibilities.rows() != rows) {
    throw InputError(fmt::format(
        "the table has {} rows, but there are {} labels, {} outlier flags and {} rows of "
        "responsibilities.",
        rows, assignment.labels.size(), assignment.outliers.size(),
        assignment.responsibilities.rows()));
  }
  const auto [lowest, highest] = std::ranges::minmax(assignment.labels);
  if (lowest < 0 || highest >= assignment.responsibilities.cols()) {
    throw InputError(fmt::format("expected labels from 0 to {}, found {} to {}.",
                                 assignment.responsibilities.cols() - 1, lowest, highest));
  }
}

}  // namespace posterity
