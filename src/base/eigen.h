// Eigen's view of the public matrix types.
#pragma once

#include <Eigen/Core>

#include "posterity/matrix.h"

namespace posterity {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline Eigen::Map<const RowMatrix> as_eigen(MatrixView view) {
  return {view.data(), view.rows(), view.cols()};
}

inline Eigen::Map<RowMatrix> as_eigen(Matrix& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols()};
}

}  // namespace posterity
