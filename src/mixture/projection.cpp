#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "base/eigen.h"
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
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(lower);
  return {solver.eigenvalues().reverse(), solver.eigenvectors().rowwise().reverse(), lower.trace()};
}

/// From pairwise-complete covariances. `centred` is zero where `shaped` is missing.
Spectrum exact_spectrum(MatrixView shaped, const Eigen::MatrixXd& centred) {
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

/// Gram-Schmidt. A column that the earlier ones span becomes zero.
void orthonormalise(Eigen::MatrixXd& x) {
  for (Index k = 0; k < x.cols(); ++k) {
    const double before = x.col(k).norm();
    for (Index j = 0; j < k; ++j) x.col(k) -= x.col(j).dot(x.col(k)) * x.col(j);
    const double length = x.col(k).norm();
    x.col(k) *= length > 1e-7 * before ? 1 / length : 0;
  }
}

/// By subspace iteration from a fixed random start, in time linear in the cells.
Spectrum leading_spectrum(const Eigen::MatrixXd& centred, Index wanted) {
  Random random(0);
  Eigen::MatrixXd scores(centred.rows(), wanted + spare_directions);
  for (double& score : scores.reshaped()) score = random.uniform(-1, 1);
  Eigen::MatrixXd basis;
  for (int step = 0; step < subspace_steps; ++step) {
    Context::poll();
    basis.noalias() = centred.transpose() * scores;
    orthonormalise(basis);
    scores.noalias() = centred * basis;
  }
  const auto rows = static_cast<double>(centred.rows());
  const Spectrum inner = decompose(lower_gram(scores) / rows);
  return {inner.variances, basis * inner.directions, centred.squaredNorm() / rows};
}

/// Six standard deviations of a column, or half as much again as nine rows in ten keep to,
/// if that is more. Among thousands of columns nearly every row has some odd cell.
double usual_miss(const Eigen::MatrixXd& centred, MatrixView basis) {
  const Eigen::MatrixXd positions = centred * as_eigen(basis).transpose();
  Eigen::VectorXd misses = Eigen::VectorXd::Zero(centred.rows());
  for (Index j = 0; j < centred.cols(); ++j) {
    misses = misses.cwiseMax((centred.col(j) - positions * as_eigen(basis).col(j)).cwiseAbs());
  }
  double* high = misses.data() + misses.size() * 9 / 10;
  std::nth_element(misses.data(), high, misses.data() + misses.size());
  return std::max(Projection().miss_limit, 1.5 * *high);
}

}  // namespace

Projection principal_projection(MatrixView shaped, int max_dims) {
  const Index columns = shaped.cols();
  Projection projection{.mean = std::vector<double>(columns)};
  Eigen::MatrixXd centred = as_eigen(shaped);
  for (Index j = 0; j < columns; ++j) {
    double sum = 0;
    double seen = 0;
    for (const double x : centred.col(j)) {
      if (!std::isnan(x)) sum += x, ++seen;
    }
    projection.mean[j] = sum / std::max(seen, 1.0);
    for (double& x : centred.col(j)) x = std::isnan(x) ? 0 : x - projection.mean[j];
  }
  const bool exact = columns <= most_exact_columns;
  const Spectrum spectrum =
      exact ? exact_spectrum(shaped, centred) : leading_spectrum(centred, max_dims);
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
