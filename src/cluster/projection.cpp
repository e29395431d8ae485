#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

#include "base/eigen.h"
#include "cluster/space.h"

namespace posterity {
namespace {

Eigen::MatrixXd lower_gram(const Eigen::MatrixXd& x) {
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(x.cols(), x.cols());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(x.transpose());
  return gram;
}

}  // namespace

Projection principal_projection(MatrixView shaped, int max_dims) {
  const Index columns = shaped.cols();
  Projection projection{.mean = std::vector<double>(columns)};
  Eigen::MatrixXd centred = as_eigen(shaped);
  const Eigen::MatrixXd present = (!centred.array().isNaN()).cast<double>();
  for (Index j = 0; j < columns; ++j) {
    double sum = 0;
    for (const double x : centred.col(j)) sum += std::isnan(x) ? 0 : x;
    projection.mean[j] = sum / std::max(1.0, present.col(j).sum());
    for (double& x : centred.col(j)) x = std::isnan(x) ? 0 : x - projection.mean[j];
  }
  const double seen_share = present.mean();
  const auto rows = static_cast<double>(shaped.rows());
  Eigen::MatrixXd covariance = lower_gram(centred);
  if (seen_share < 1) {
    // Two more in the divisor shrink the covariances that rest on very few rows.
    covariance.array() /= lower_gram(present).array() + 2;
  } else {
    covariance /= rows;
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(covariance);
  const Eigen::VectorXd variances = solver.eigenvalues().reverse();

  // Pure noise of variance v gives eigenvalues up to v (1 + sqrt(columns / rows))^2.
  const double noise = variances.tail(columns - std::min<Index>(max_dims, columns / 2)).mean();
  const double edge = std::pow(1 + std::sqrt(static_cast<double>(columns) / rows), 2);
  const Index dims =
      std::min<Index>({(variances.array() > noise * edge).count() + 2, max_dims, columns - 1});
  projection.residual_variance = std::max(variances.tail(columns - dims).mean(), 0.02);
  projection.basis = Matrix(dims, columns);
  for (Index k = 0; k < dims; ++k) {
    const auto direction = solver.eigenvectors().col(columns - 1 - k);
    Index largest = 0;
    direction.cwiseAbs().maxCoeff(&largest);
    as_eigen(projection.basis).row(k) = direction * std::copysign(1.0, direction[largest]);
  }
  return projection;
}

}  // namespace posterity
