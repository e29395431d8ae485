// The small linear algebra of one Gaussian. A symmetric matrix is kept as its lower triangle.
#pragma once

#include <span>
#include <vector>

#include "posterity/matrix.h"

namespace posterity::engines {

/// The total weight of some rows, their mean, and their scatter sum w (x - mean)(x - mean)'.
struct Moments {
  double weight = 0;
  std::vector<double> mean;
  Matrix scatter;

  explicit Moments(Index columns = 0) : mean(columns), scatter(columns, columns) {}

  /// A weight of -1 takes a row out again; some weight must remain.
  void add(std::span<const double> row, double row_weight = 1);
  void add(const Moments& other);
};

/// Replaces the lower triangle by its Cholesky factor L, and returns the log determinant of LL'.
/// A pivot that rounding has wiped out is raised to 1e-13 of its diagonal entry, so any positive
/// semi-definite matrix with a positive diagonal has a factor.
double factor_in_place(Matrix& symmetric);

/// Replaces a lower triangle by its inverse.
void invert_in_place(Matrix& lower);

/// Copies the rows and columns that `order` names, in that order, into `part`.
void select_symmetric(const Matrix& symmetric, std::span<const Index> order, Matrix& part);

/// A covariance in the form that measures distances.
struct Whitener {
  Matrix inverse_root;  ///< The inverse of the Cholesky factor.
  double log_determinant = 0;

  void set(const Matrix& covariance) {
    inverse_root = covariance;
    log_determinant = factor_in_place(inverse_root);
    invert_in_place(inverse_root);
  }

  /// The squared Mahalanobis distance. It is the sampler's inner loop, so short rows are unrolled.
  [[nodiscard]] double distance(const double* x, const double* mean) const {
    switch (inverse_root.cols()) {
      case 2:
        return distance_in<2>(x, mean);
      case 3:
        return distance_in<3>(x, mean);
      case 4:
        return distance_in<4>(x, mean);
      case 5:
        return distance_in<5>(x, mean);
      default:
        return distance_in<0>(x, mean);
    }
  }

 private:
  template <Index FixedColumns>
  [[nodiscard]] double distance_in(const double* x, const double* mean) const {
    const Index columns = FixedColumns > 0 ? FixedColumns : inverse_root.cols();
    double sum = 0;
    for (Index a = 0; a < columns; ++a) {
      const double* const factors = inverse_root.data() + a * columns;
      double white = factors[a] * (x[a] - mean[a]);
      for (Index b = 0; b < a; ++b) white += factors[b] * (x[b] - mean[b]);
      sum += white * white;
    }
    return sum;
  }
};

/// The conjugate prior Sigma ~ inverse Wishart(degrees, Psi), mu ~ N(m, Sigma / beta). As moments,
/// (beta, m, Psi) act as rows seen before: adding the data's moments gives the posterior's.
struct NormalWishart {
  Moments moments;
  double degrees = 0;
};

}  // namespace posterity::engines
