#include "mixture/factors.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace posterity {

EigenPairs eigen_pairs(const Eigen::MatrixXd& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Eigen::MatrixXd inverse_root(const Eigen::MatrixXd& covariance) {
  Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(covariance.rows(), covariance.cols());
  covariance.llt().matrixL().solveInPlace(inverse);
  return inverse;
}

}  // namespace posterity
