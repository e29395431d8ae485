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
/// depends on the row alone. If `scores` is null, only the distances are written.
void score_rows(const Rows& rows, const StudentView& student, double* distances, double* scores);

/// Replaces each column by the softmax of `inverse_temperature` times it. The columns are padded.
void share_rows(Matrix& scores, double inverse_temperature);

/// One of the components that compete for rows. Both arrays have the rows' stride.
struct Contender {
  StudentView student;
  double* weights = nullptr;  ///< Its share of each row.
  float* distances = nullptr;
};

/// The most rows of one contest. Their scores then stay in the cache.
inline constexpr Index contest_rows = 64 * row_block;

struct Contest {
  Index first = 0;  ///< Of the rows. It and `end` are multiples of `row_block`.
  Index end = 0;
  const double* totals = nullptr;  ///< What each row has to give, by the rows' stride.
  /// Added to the scores, if not null: contenders by the rows of this contest.
  const float* offsets = nullptr;
  /// Each row is first taken out of each posterior by its weight there, so none votes for itself.
  bool leave_out = false;
  double inverse_temperature = 1;
  /// A contender so far behind the best gets exactly 0, which lets later steps skip the row.
  double cutoff = 50;
};

/// The E step, as `score_rows` and `share_rows` would take it, but with the distances rounded to
/// single precision. It replaces the contenders' weights and distances.
void compete_for_rows(const Rows& rows, std::span<const Contender> contenders,
                      const Contest& contest);

/// The entropy in nats of the rows' choice between two slots, given their shares of each row.
/// A Bayes factor of two soft slots against their union adds it, to count every way to divide them.
/// It has single precision.
double split_entropy(const double* a, const double* b, Index stride);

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
