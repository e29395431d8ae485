#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "mixture/impute_numbers.h"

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

/// Whether `model` has this shape, finite numbers, and covariances that can be inverted.
inline bool is_usable(const ImputationModel& model, Index columns, Index clusters) {
  const auto holds = [](const std::vector<double>& values, Index count, double above = -INFINITY) {
    const auto fits = [&](double value) { return std::isfinite(value) && value > above; };
    return std::ssize(values) == count && std::ranges::all_of(values, fits);
  };
  Index before = -1;
  const Index all_columns = columns;
  for (const DiscreteSummary& d : model.discrete) {
    const Index values = std::ssize(d.values);
    const bool has_shares = d.category || !d.probabilities.empty();
    if (d.column <= before || d.column >= all_columns || (values == 0 && !d.category) ||
        !holds(d.values, values) ||
        !holds(d.probabilities, has_shares ? clusters * values : 0, 0) ||
        std::ranges::any_of(d.probabilities, [](double p) { return p > 1.001; }) ||
        std::ranges::adjacent_find(d.values, std::greater_equal()) != d.values.end()) {
      return false;
    }
    before = d.column;
    columns -= d.category ? 1 : 0;
  }
  const auto is_whole = [&](const ClusterSummary& c) {
    if (!holds(c.centre, columns) || !holds(c.scale, columns, 0) ||
        !holds(c.widening, columns, 0)) {
      return false;
    }
    if (columns == 0 || columns > max_correlated_columns) return c.mean.empty() && c.root.empty();
    if (!holds(c.root, columns * (columns + 1) / 2)) return false;
    for (Index j = 0; j < columns; ++j) {
      if (c.root[j * (j + 3) / 2] <= 0) return false;
    }
    return holds(c.mean, columns) && holds({c.mean_weight, c.covariance_weight}, 2, 0);
  };
  return std::ssize(model.ranges) == columns && std::ssize(model.clusters) == clusters &&
         std::ranges::all_of(model.clusters, is_whole);
}

}  // namespace posterity
