// Double-precision kernels for Gaussian processes. Matrices lie row after row.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "posterity/matrix.h"

namespace posterity {

/// Points are counted in multiples of this, in every matrix below.
inline constexpr Index point_block = 8;

/// The first multiple of `point_block` that holds `count` points.
[[nodiscard]] constexpr Index padded_points(Index count) {
  return (count + point_block - 1) / point_block * point_block;
}

/// At distance r: exp(-r^2 / 2), or (1 + s + s^2 / 3) exp(-s) with s = sqrt(5) r.
enum class Correlation : std::uint8_t { squared_exponential, matern };

struct Covariance {
  Correlation correlation = Correlation::squared_exponential;
  double variance = 1;
  std::span<const double> lengths;  ///< The unit of distance along each input.
};

/// out[i][j] is the covariance of left point i and right point j. Both are inputs by points.
void cross_covariance(const Covariance& covariance, MatrixView left, MatrixView right, double* out);

/// The upper triangle of the points' covariance with themselves; cells below it are unspecified.
/// `slopes`, unless null, gets that of -2 dk / d(r^2).
void own_covariance(const Covariance& covariance, MatrixView points, double* out, double* slopes);

/// For each input c, the sum over i < j of
/// (weights[i] weights[j] - inverse[i][j]) slopes[i][j] (points[c][i] - points[c][j])^2,
/// which gives the gradient of the evidence in the lengths. Overwrites `inverse`.
void sum_length_terms(MatrixView points, const double* weights, double* inverse,
                      const double* slopes, double* out);

/// For each row w of `frequencies`, a row of amplitude cos(w.x) over the points x, which are inputs
/// by points; then the same rows with the sine.
void fill_waves(MatrixView frequencies, const double* amplitudes, MatrixView points, double* out);

/// Adds left^T right to `out`. If they are one matrix, only the upper triangle is specified.
void add_crossed(MatrixView left, MatrixView right, double* out);

/// Replaces the upper triangle of a symmetric matrix by U, where the matrix is U^T U; cells below
/// it are unspecified. Returns false if the matrix is not positive definite to working precision.
/// `poll`, if set, is called every few rows.
[[nodiscard]] bool factor_upper(double* matrix, Index size, const std::function<void()>& poll);

/// Replaces `columns`, which is size by width, by U^-T columns.
void solve_factor(const double* factor, Index size, double* columns, Index width);

/// The same for one column.
void solve_factor(const double* factor, std::span<double> column);

/// Writes U^-T to `root`.
void invert_factor(const double* factor, Index size, double* root);

/// The same, and the upper triangle of (U^T U)^-1 to `inverse`.
void invert_factored(const double* factor, Index size, double* root, double* inverse);

}  // namespace posterity
