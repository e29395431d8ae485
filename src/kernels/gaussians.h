// The passes over rows that fit a Gaussian mixture by EM or variational inference, in double
// precision. The instruction set is chosen at run time.
#pragma once

#include "posterity/matrix.h"

namespace posterity {

/// Some rows of a table, column after column. Each column, and each array of one number a row that
/// the kernels take, is `stride()` long; the cells past `rows` must be finite.
struct ColumnBlock {
  static constexpr Index padding = 16;

  const double* cells = nullptr;
  Index rows = 0;
  Index columns = 0;

  [[nodiscard]] Index stride() const { return (rows + padding - 1) / padding * padding; }
};

/// scores[i] = constant - |W (x_i - mean)|^2 / 2, for the lower triangle W of `whitener`.
/// `scratch` holds `columns` numbers.
void gaussian_scores(const ColumnBlock& block, MatrixView whitener, const double* mean,
                     double constant, double* scratch, double* scores);

struct SoftmaxTotals {
  double log_evidence = 0;  ///< The sum over rows of ln sum_c exp(score).
  double entropy = 0;       ///< The sum over rows of -sum_c r ln r.
};

/// Turns `count` consecutive arrays of scores into each row's probabilities r, and the padding
/// into zeros. No r falls far below e^-600, which keeps products clear of slow subnormal numbers.
SoftmaxTotals scores_to_probabilities(const ColumnBlock& block, Index count, double* scores);

/// Adds sum_i w_i y_i y_i' to the lower triangle of `sums`, where y_i = [1, x_i - centre].
/// The padding of `weights` must be zero. `scratch` holds (columns + 1) * stride numbers.
void add_weighted_products(const ColumnBlock& block, const double* weights, const double* centre,
                           double* scratch, Matrix& sums);

}  // namespace posterity
