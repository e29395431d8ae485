#pragma once

#include <vector>

#include "posterity/mixture.h"

namespace posterity {

/// Rows count towards the cluster of their label. Outliers are left out, except in a cluster that
/// has nothing else.
struct ColumnMoments {
  std::vector<Index> sizes;  ///< Of the clusters, with their outliers.
  Matrix means;              ///< Clusters by columns; NaN without a value.
  Matrix sds;                ///< The same; NaN with fewer than two values.
  std::vector<double> overall_means;
  std::vector<double> overall_sds;
  std::vector<double> separation;  ///< The share of each column's variance between the clusters.
};

/// `assignment` must match `points`, and so must `weights` unless it is empty.
[[nodiscard]] ColumnMoments column_moments(MatrixView points, const Assignment& assignment,
                                           std::span<const double> weights = {});

}  // namespace posterity
