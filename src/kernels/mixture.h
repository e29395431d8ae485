// The steps of a Student-t mixture that touch every row, vectorised over rows.
#pragma once

#include <span>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// Arrays over rows are padded to a multiple of this many entries.
inline constexpr Index row_block = 8;
constexpr Index padded(Index rows) { return (rows + row_block - 1) / row_block * row_block; }

/// The noise variance of a missing cell. To double precision it integrates the cell out.
inline constexpr double missing_variance = 1e30;

/// Rows stored column by column. A row is a point plus Gaussian noise of a known covariance, which
/// covers both missing cells and the projection of a row that has some. Exact rows come first.
struct Rows {
  int dims = 0;
  Index count = 0;
  Index exact = 0;             ///< Rows before this multiple of `row_block` have no noise.
  std::vector<double> values;  ///< dims by stride().
  /// For the rows from `exact` on: dims variances, or packed_size(dims) covariances, by their
  /// number.
  std::vector<double> noise;
  bool diagonal_noise = true;
  std::vector<double> seen;  ///< For the rows from `exact` on: how many dimensions they inform.

  [[nodiscard]] Index stride() const { return padded(count); }
  [[nodiscard]] Index noisy() const { return stride() - exact; }
};

/// A weighted Student-t density, with what is needed to take a row back out of it.
struct StudentView {
  const double* mean = nullptr;
  const double* scale = nullptr;  ///< Packed.
  const double* root = nullptr;   ///< As `cholesky` leaves it.
  double log_det = 0;             ///< Of the scale.
  double dof = 0;
  double weight = 0;
  /// As the predictive of a normal-inverse-Wishart posterior: its count for the mean, and its
  /// degrees of freedom, of which `dof` may be a capped version.
  double mean_count = 0;
  double posterior_dof = 0;
};

/// Writes each row's squared Mahalanobis distance, and ln(weight * density) up to a constant that
/// depends on the row alone. With `own`, each row is first taken out of the posterior with that
/// weight, so that no row votes for itself. `scores` may be the same array as `own`, which suits up
/// to 20 dimensions or so: a power of that degree must stay within the range of a double.
/// If `scores` is null, only the distances are written.
void score_rows(const Rows& rows, const StudentView& student, const double* own, double* distances,
                double* scores);

/// Replaces scores[s][i] by totals[i] * softmax over s of (inverse_temperature * scores[s][i]), for
/// i < stride. A term more than `cutoff` behind the best gets exactly 0, which lets later steps
/// skip it.
void share_rows(std::span<double* const> scores, double inverse_temperature, double cutoff,
                const double* totals, Index stride);

/// The entropy in nats of the rows' choice between two slots, given their shares of each row.
/// A Bayes factor of two soft slots against their union adds it, to count every way to divide them.
double split_entropy(const double* a, const double* b, Index stride);

/// Replaces each x by asinh x. NaN stays. The length is a multiple of `row_block`.
void asinh_in_place(std::span<double> x);

struct RowSums {
  double weight = 0;
  double seen = 0;     ///< The weighted sum of the rows' informed dimensions.
  double entropy = 0;  ///< Of the points given their rows, up to a constant for each row.
};

/// Weighted sums of E[x - mean] into `first` and E[(x - mean)(x - mean)'] into packed `second`.
/// The expectation is over each row's point, given the row and a Gaussian of that mean and scale.
RowSums sum_rows(const Rows& rows, const StudentView& student, const double* weights, double* first,
                 double* second);

}  // namespace posterity
