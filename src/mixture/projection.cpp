#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "base/eigen.h"
#include "kernels/panels.h"
#include "kernels/space.h"
#include "mixture/factors.h"
#include "mixture/space.h"
#include "posterity/random.h"

namespace posterity {
namespace {

/// Up to so many columns the whole covariance is decomposed. Its cost grows with their cube.
constexpr Index most_exact_columns = 200;
/// Subspace iteration follows more directions than are wanted, which speeds those up.
constexpr Index spare_directions = 12;
constexpr int subspace_steps = 5;
/// Directions that are kept beyond those above the noise, for groups too small to stand out.
constexpr Index extra_directions = 2;
constexpr double least_residual_variance = 0.02;

/// Some leading eigenvectors of a covariance, as columns.
struct Spectrum {
  Eigen::VectorXd variances;  ///< Falling.
  Eigen::MatrixXd directions;
  double total = 0;  ///< Of all variances.
};

Eigen::MatrixXd lower_gram(const Eigen::MatrixXd& x) {
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(x.cols(), x.cols());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(x.transpose());
  return gram;
}

Spectrum decompose(const Eigen::MatrixXd& lower) {
  const auto [values, vectors] = eigen_pairs(lower);
  return {values.reverse(), vectors.rowwise().reverse(), lower.trace()};
}

/// Writes each cell less its column's mean, or 0 for a missing one, to `cell(i, j)`.
void centre_cells(MatrixView shaped, std::span<const double> means, const auto& cell) {
  for (Index i = 0; i < shaped.rows(); ++i) {
    for (Index j = 0; j < shaped.cols(); ++j) {
      const double offset = shaped(i, j) - means[j];
      cell(i, j) = std::isnan(offset) ? 0 : offset;
    }
  }
}

std::vector<double> observed_means(MatrixView shaped) {
  std::vector<double> sums(shaped.cols());
  std::vector<double> counts(shaped.cols());
  for (Index i = 0; i < shaped.rows(); ++i) {
    for (Index j = 0; j < shaped.cols(); ++j) {
      const double x = shaped(i, j);
      sums[j] += std::isnan(x) ? 0 : x;
      counts[j] += std::isnan(x) ? 0.0 : 1.0;
    }
  }
  for (Index j = 0; j < shaped.cols(); ++j) sums[j] /= std::max(counts[j], 1.0);
  return sums;
}

/// From pairwise-complete covariances.
Spectrum exact_spectrum(MatrixView shaped, std::span<const double> means) {
  Eigen::MatrixXd centred(shaped.rows(), shaped.cols());
  centre_cells(shaped, means, [&](Index i, Index j) -> double& { return centred(i, j); });
  const Eigen::MatrixXd present = (!as_eigen(shaped).array().isNaN()).cast<double>();
  Eigen::MatrixXd covariance = lower_gram(centred);
  if (present.mean() < 1) {
    // Two more in the divisor shrink the covariances that rest on very few rows.
    covariance.array() /= lower_gram(present).array() + 2;
  } else {
    covariance /= static_cast<double>(shaped.rows());
  }
  return decompose(covariance);
}

/// Gram-Schmidt. A column that the earlier ones span, to single precision, becomes zero.
void orthonormalise(Eigen::MatrixXd& x) {
  for (Index k = 0; k < x.cols(); ++k) {
    const double before = x.col(k).norm();
    for (Index j = 0; j < k; ++j) x.col(k) -= x.col(j).dot(x.col(k)) * x.col(j);
    const double length = x.col(k).norm();
    x.col(k) *= length > 1e-6 * before ? 1 / length : 0;
  }
}

Panel as_panel(const Eigen::MatrixXd& x) {
  Panel panel(x.rows(), x.cols());
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index k = 0; k < x.cols(); ++k) panel[i][k] = static_cast<float>(x(i, k));
  }
  return panel;
}

Eigen::MatrixXd as_doubles(const Panel& panel) {
  return Eigen::MatrixXd::NullaryExpr(panel.rows(), panel.cols(),
                                      [&](Index i, Index k) -> double { return panel[i][k]; });
}

/// By subspace iteration from a fixed random start, in time linear in the cells. The products with
/// the table are taken in single precision.
Spectrum leading_spectrum(const Panel& centred, Index wanted) {
  Random random(0);
  Eigen::MatrixXd start(centred.rows(), wanted + spare_directions);
  for (double& score : start.reshaped()) score = random.uniform(-1, 1);
  Panel scores = as_panel(start);
  Eigen::MatrixXd basis;
  for (int step = 0; step < subspace_steps; ++step) {
    Context::poll();
    basis = as_doubles(product(scores, centred, Form::transposed)).transpose();
    orthonormalise(basis);
    scores = product(centred, as_panel(basis));
  }
  const auto rows = static_cast<double>(centred.rows());
  const Spectrum inner = decompose(lower_gram(as_doubles(scores)) / rows);
  const std::vector<float> squares = column_squares(centred);
  return {inner.variances, basis * inner.directions,
          std::reduce(squares.begin(), squares.begin() + centred.cols(), 0.0) / rows};
}

/// Six standard deviations of a column, or half as much again as nine rows in ten keep to,
/// if that is more. Among thousands of columns nearly every row has some odd cell.
double usual_miss(const Panel& centred, MatrixView basis) {
  const std::vector<double> origin(centred.cols());
  std::vector<double> position(basis.rows());
  std::vector<double> misses(centred.rows());
  Matrix row(1, centred.cols());
  for (Index i = 0; i < centred.rows(); ++i) {
    std::copy_n(centred[i], centred.cols(), row.data());
    project_rows(row, origin.data(), basis, position.data(), 1);
    measure_misses(row, origin.data(), basis, position.data(), 1, &misses[i]);
  }
  double* high = misses.data() + misses.size() * 9 / 10;
  std::nth_element(misses.data(), high, misses.data() + misses.size());
  return std::max(Projection().miss_limit, 1.5 * *high);
}

}  // namespace

Projection principal_projection(MatrixView shaped, int max_dims) {
  const Index columns = shaped.cols();
  Projection projection{.mean = observed_means(shaped)};
  const bool exact = columns <= most_exact_columns;
  Panel centred(exact ? 0 : shaped.rows(), columns);
  if (!exact)
    centre_cells(shaped, projection.mean,
                 [&](Index i, Index j) -> float& { return centred[i][j]; });
  const Spectrum spectrum =
      exact ? exact_spectrum(shaped, projection.mean) : leading_spectrum(centred, max_dims);
  const auto variance_beyond = [&](Index dims) {
    return (spectrum.total - spectrum.variances.head(dims).sum()) /
           static_cast<double>(columns - dims);
  };

  // Pure noise of variance v gives eigenvalues up to v (1 + sqrt(columns / rows))^2, as would the
  // table's own columns if each were shuffled.
  const auto rows = static_cast<double>(shaped.rows());
  // With more columns than rows, each direction that is set aside takes a row's worth of noise.
  const double noise = variance_beyond(std::min<Index>(max_dims, columns / 2)) *
                       (exact && columns <= rows ? 1 : rows / std::max(rows - 1 - max_dims, 1.0));
  const double edge = noise * std::pow(1 + std::sqrt(static_cast<double>(columns) / rows), 2);
  const Index dims = std::min<Index>(
      {(spectrum.variances.array() > edge).count() + extra_directions, max_dims, columns - 1});
  projection.residual_variance = std::max(variance_beyond(dims), least_residual_variance);
  projection.basis = Matrix(dims, columns);
  for (Index k = 0; k < dims; ++k) {
    const auto direction = spectrum.directions.col(k);
    Index largest = 0;
    direction.cwiseAbs().maxCoeff(&largest);
    as_eigen(projection.basis).row(k) = direction * std::copysign(1.0, direction[largest]);
  }
  if (!exact) projection.miss_limit = usual_miss(centred, projection.basis);
  return projection;
}

}  // namespace posterity
