// Factors and solves in double precision. Matrices lie row after row, padded to whole blocks.
#pragma once

#include <functional>
#include <span>

#include "kernels/points.h"

namespace posterity {

/// Adds left^T right to `out`. If they are one matrix, only the upper triangle is specified.
void add_crossed(MatrixView left, MatrixView right, double* out);

/// Replaces the upper triangle of a symmetric matrix by U, where the matrix is U^T U; cells below
/// it are unspecified. Returns false if the matrix is not positive definite to working precision.
/// It can be cancelled every few rows.
[[nodiscard]] bool factor_upper(double* matrix, Index size);

/// Replaces `columns`, which is size by width, by U^-T columns.
void solve_factor(const double* factor, Index size, double* columns, Index width);

/// The same for one column.
void solve_factor(const double* factor, std::span<double> column);

/// Writes U^-T to `root`.
void invert_factor(const double* factor, Index size, double* root);

/// The same, and the upper triangle of (U^T U)^-1 to `inverse`.
void invert_factored(const double* factor, Index size, double* root, double* inverse);

}  // namespace posterity
