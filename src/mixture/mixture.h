// The fitted result of any engine: a mixture that labels rows without the network.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "mixture/space.h"
#include "posterity/mixture.h"

namespace posterity {

/// A weighted Student-t density in the mixture's space, times a distribution for each discrete
/// column.
struct Component {
  double weight = 0;
  double dof = 0;
  std::vector<double> mean;
  std::vector<double> scale;        ///< Packed.
  std::vector<double> levels = {};  ///< The probability of each level, column after column.
};

/// P(cluster c | row) is proportional to the sum over components s of
/// weight_s density_s(row)^inverse_temperature membership(s, c).
struct FittedMixture {
  int columns = 0;  ///< Of the table; the space may use fewer.
  Space space;
  std::vector<Component> components;
  double inverse_temperature = 1;
  Matrix membership;
  /// What `ClusterFit::assign` puts in the missing cells of each column of numbers; empty to leave
  /// them.
  std::vector<double> fill = {};

  [[nodiscard]] ClusterFit into_fit() &&;
  /// Throws InputError if the fit is empty.
  [[nodiscard]] static const FittedMixture& of(const ClusterFit& fit);
};

/// Some rows of a table, scored by every component.
struct ScoredBlock {
  std::vector<Index> rows;
  Matrix shares;  ///< Components by padded rows.
  /// Above 1 for an outlier. It is the squared distance to the nearest component over the 99.9%
  /// point of a Student-t with 30 degrees of freedom or, if more, the square of the row's largest
  /// miss of the projection over its limit.
  std::vector<double> remoteness;
};

enum class Scoring : std::uint8_t { remoteness_only, with_shares };

/// Scores every row and hands the blocks to `take`, on several threads at once.
void score_table(const FittedMixture& mixture, MatrixView points, Scoring scoring,
                 const std::function<void(const ScoredBlock&)>& take);

[[nodiscard]] Assignment assign_rows(const FittedMixture& mixture, MatrixView points);

/// Throws InputError if so many rows and clusters have too many responsibilities to hold.
void check_answer_size(Index rows, Index clusters);

/// Throws InputError, naming the cell, if a value is infinite.
void check_finite(MatrixView points);

}  // namespace posterity
