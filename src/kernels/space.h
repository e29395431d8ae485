// The steps that take every cell of a table into the space of a mixture. Cells lie row after row,
// and NaN stays NaN. What a row gives never depends on the rows beside it.
#pragma once

#include <span>

#include "posterity/matrix.h"

namespace posterity {

/// Whether no cell is NaN, and none is larger in size than `limit`.
[[nodiscard]] bool all_within(std::span<const double> cells, double limit);

struct ColumnUnits {
  double centre = 0;
  double scale = 1;
};

/// Replaces x by (x - centre) / scale, limited to 1e7 either way and rounded to a multiple of
/// 2^-26.
void standardise_cells(std::span<double> cells, std::span<const ColumnUnits> columns);

struct ColumnWarp {
  double centre = 0;
  double width = 0;  ///< At 0, cells are only weighed.
  double offset = 0;
  double weight = 1;
};

/// Replaces x by weight * width * (asinh((x - centre) / width) - offset).
void warp_cells(std::span<double> cells, std::span<const ColumnWarp> columns);

/// Writes basis (row - mean) for each row, dimension k at `positions[k * stride + row]`.
void project_rows(MatrixView rows, const double* mean, MatrixView basis, double* positions,
                  Index stride);

/// Writes the largest size of an entry of row - mean - basis' position for each row, passing over
/// NaN. The positions lie as `project_rows` leaves them.
void measure_misses(MatrixView rows, const double* mean, MatrixView basis, const double* positions,
                    Index stride, double* misses);

/// Points are the columns of `points`, padded to blocks of eight. Of the blocks from `first` to
/// `end`, returns the start of the first with a point within the squared distance `reach` of point
/// `centre`, and writes that block's squared distances. Without one it returns `end` or more.
[[nodiscard]] Index next_near_block(MatrixView points, Index centre, Index first, Index end,
                                    double reach, double* squares);

}  // namespace posterity
