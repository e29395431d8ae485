// The map from a table's columns to the few, unit-free dimensions in which clusters are fitted.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/mixture.h"
#include "posterity/matrix.h"

namespace posterity {

/// z = weight * soften((x - centre) / scale). The scale may be negative.
struct ColumnMap {
  int source = 0;
  double centre = 0;
  double scale = 1;
  double weight = 1;
  double softness = 0;
  double origin = 0;
};

/// With a softness s > 0, replaces each u by s (asinh((u - origin) / s) + asinh(origin / s)). This
/// draws wild values in and, with an origin below the values, acts as a logarithm.
void soften(const ColumnMap& map, std::vector<double>& values);

/// The model z = mean + basis' y + noise of one variance in the directions that the basis lacks.
struct Projection {
  std::vector<double> mean;
  Matrix basis;  ///< Orthonormal rows, one for each dimension.
  double residual_variance = 0;
};

struct Space {
  std::vector<ColumnMap> columns;
  std::optional<Projection> projection;

  [[nodiscard]] int dims() const {
    return static_cast<int>(projection ? projection->basis.rows() : std::ssize(columns));
  }
};

/// (x - centre) / scale for the chosen rows and the space's columns. Values are rounded to 2^-26,
/// so that a change of units, whose own rounding is far finer, nearly always gives the same bits.
[[nodiscard]] Matrix standardise(const Space& space, MatrixView points,
                                 std::span<const Index> rows);

/// Softens and weighs standardised values.
void shape_columns(const Space& space, Matrix& standard);

/// Moves the rows without a missing cell to the front, keeping the order within both parts.
/// Returns their number.
Index complete_rows_first(const Space& space, MatrixView points, std::span<Index> rows);

/// Lays shaped values out for the kernels, projecting them if the space says so. Missing cells
/// become noise, not values. It is fastest when complete rows come first.
[[nodiscard]] Rows embed(const Space& space, MatrixView shaped);

/// For each row, the largest gap between a cell and what its position in `rows` makes of that cell.
[[nodiscard]] std::vector<double> largest_misses(const Projection& projection, MatrixView shaped,
                                                 const Rows& rows);

/// The leading principal directions of shaped values, from pairwise-complete covariances: those
/// that stand above the noise and two more, up to `max_dims`.
[[nodiscard]] Projection principal_projection(MatrixView shaped, int max_dims);

}  // namespace posterity
