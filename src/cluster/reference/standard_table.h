#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cluster/reference/engine.h"
#include "cluster/reference/moments.h"
#include "mixture/categorical.h"

namespace posterity::engines {

/// A table whose columns have mean 0 and variance 1, in which every engine works.
struct StandardTable {
  /// NaN marks a missing cell. A column that does not vary is left out, unless `beta` gives the
  /// prior units in which that means something.
  Matrix points;
  std::vector<Index> kept;     ///< The original position of each column of `points`.
  std::vector<double> centre;  ///< Of each original column.
  std::vector<double> scale;   ///< Of each original column; 1 where it does not vary.
  std::vector<double> fill;    ///< For each original column, if missing cells were filled in.
  std::vector<LevelMap>
      discrete;  ///< These columns are not among `points`, and are never filled in.
  LevelRows levels;
  Index incomplete_rows = 0;
  double log_jacobian = 0;  ///< Turns the engines' log density into that of the original cells.

  /// Throws InputError if a column's variance is beyond the range of a double.
  StandardTable(MatrixView original, const ClusterOptions& options);

  /// `points` beside an indicator of each level, for k-means to start from.
  [[nodiscard]] Matrix start_points() const;

  /// The paper's prior in the original units if `beta` is given, or else one scaled to the data.
  [[nodiscard]] NormalWishart prior(std::optional<double> beta) const;

  /// A Gaussian over `points`, given by the lower triangle of its covariance, in original units.
  [[nodiscard]] GaussianCluster restore(double weight, std::span<const double> mean,
                                        const Matrix& covariance) const;
};

/// The columns of a row, the observed ones first. Returns how many those are.
Index observed_first(std::span<const double> row, std::vector<Index>& order);

}  // namespace posterity::engines
