// Factors of a symmetric matrix, of which the lower triangle is read. Each of Eigen's solvers takes
// some ten seconds to compile, so they are compiled here alone.
#pragma once

#include <Eigen/Core>

namespace posterity {

struct EigenPairs {
  Eigen::VectorXd values;   ///< Rising.
  Eigen::MatrixXd vectors;  ///< As columns.
};

[[nodiscard]] EigenPairs eigen_pairs(const Eigen::MatrixXd& symmetric);

/// L^-1, where the covariance is L L'.
[[nodiscard]] Eigen::MatrixXd inverse_root(const Eigen::MatrixXd& covariance);

}  // namespace posterity
