// The map from a table's columns to the few, unit-free dimensions in which clusters are fitted.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/mixture.h"
#include "mixture/levels.h"
#include "posterity/matrix.h"
#include "transform/warp.h"

namespace posterity {

/// z = weight * warp((x - centre) / scale). The scale may be negative.
struct ColumnMap {
  int source = 0;
  double centre = 0;
  double scale = 1;
  double weight = 1;
  std::optional<Warp> warp = std::nullopt;
  std::optional<double> level = std::nullopt;  ///< If set, x is 1 for a cell of this value, else 0.
};

/// Replaces each u by width * (warp(u) - warp(0)), which keeps the centre and about the unit.
void apply_warp(const Warp& warp, std::vector<double>& values);

/// The model z = mean + basis' y + noise of one variance in the directions that the basis lacks.
struct Projection {
  std::vector<double> mean;
  Matrix basis;  ///< Orthonormal rows, one for each dimension.
  double residual_variance = 0;
  double miss_limit = 6;  ///< A row is an outlier if a cell misses the model by more.
};

struct Space {
  std::vector<ColumnMap> columns;
  std::optional<Projection> projection;
  std::vector<LevelMap> discrete = {};  ///< These have a likelihood of their own, and no dimension.

  [[nodiscard]] int dims() const {
    return static_cast<int>(projection ? projection->basis.rows() : std::ssize(columns));
  }
};

/// (x - centre) / scale for the chosen rows and the space's columns. Values are rounded to 2^-26,
/// so that a change of units, whose own rounding is far finer, nearly always gives the same bits.
[[nodiscard]] Matrix standardise(const Space& space, MatrixView points,
                                 std::span<const Index> rows);

/// Warps and weighs standardised values.
void shape_columns(const Space& space, Matrix& standard);

[[nodiscard]] bool has_gap(MatrixView rows);

/// Moves the rows without a missing cell to the front, keeping the order within both parts.
/// Returns their number.
Index complete_rows_first(const Space& space, MatrixView points, std::span<Index> rows);

/// Lays shaped values out for the kernels, projecting them if the space says so. Missing cells
/// become noise, not values. It is fastest when complete rows come first.
[[nodiscard]] Rows embed(const Space& space, MatrixView shaped);

/// Standardises, shapes and embeds rows that have no missing cell, in a space without a projection.
/// It goes column by column, so that a column which is hardly warped costs little.
[[nodiscard]] Rows embed_complete(const Space& space, MatrixView points);

/// For each row, the largest gap between a cell and what its position in `rows` makes of that cell.
[[nodiscard]] std::vector<double> largest_misses(const Projection& projection, MatrixView shaped,
                                                 const Rows& rows);

/// The leading principal directions of shaped values, which may have gaps: those
/// that stand above the noise and two more, up to `max_dims`.
[[nodiscard]] Projection principal_projection(MatrixView shaped, int max_dims);

}  // namespace posterity
