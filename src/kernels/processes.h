// The covariances of Gaussian processes, in double precision. Matrices lie row after row.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/points.h"

namespace posterity {

/// At distance r: exp(-r^2 / 2), or (1 + s + s^2 / 3) exp(-s) with s = sqrt(5) r.
enum class Correlation : std::uint8_t { squared_exponential, matern };

struct Covariance {
  Correlation correlation = Correlation::squared_exponential;
  double variance = 1;
  std::span<const double> lengths;  ///< The unit of distance along each input.
};

/// out[i][j] is the covariance of left point i and right point j. Both are inputs by points.
/// `gradients`, unless null, gets -2 dk / d(r^2).
void cross_covariance(const Covariance& covariance, MatrixView left, MatrixView right, double* out,
                      double* gradients = nullptr);

/// The upper triangle of the points' covariance with themselves; cells below it are unspecified.
/// `gradients`, unless null, gets that of -2 dk / d(r^2).
void own_covariance(const Covariance& covariance, MatrixView points, double* out,
                    double* gradients);

/// For each input c, the sum over i < j of
/// (weights[i] weights[j] - inverse[i][j]) gradients[i][j] (points[c][i] - points[c][j])^2,
/// which gives the gradient of the evidence in the lengths. Overwrites `inverse`.
void sum_length_terms(MatrixView points, const double* weights, double* inverse,
                      const double* gradients, double* out);

/// For each row w of `frequencies`, a row of amplitude cos(w.x) over the points x, which are inputs
/// by points; then the same rows with the sine.
void fill_waves(MatrixView frequencies, const double* amplitudes, MatrixView points, double* out);

}  // namespace posterity
