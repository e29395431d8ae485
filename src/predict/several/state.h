// What a JointPredictor holds.
#pragma once

#include <map>
#include <mutex>

#include "predict/several/joint_density.h"

namespace posterity {

struct JointState {
  using Densities = std::vector<std::shared_ptr<const JointDensity>>;

  [[nodiscard]] static const JointState& of(const JointPredictor& predictor) {
    return *predictor.state_;
  }

  /// For each row, the fit that answers it. Throws InputError for rows that do not fit the known.
  [[nodiscard]] Densities densities_for(MatrixView queries) const;
  /// For each input: whether the known rows show how to answer a row that lacks it.
  [[nodiscard]] std::vector<bool> learned_gaps() const;
  /// A level that the known rows lack counts as absent too.
  [[nodiscard]] bool is_absent(Index input, double cell) const;

  /// The rows in which a used number or time lies outside the known values, by more than the
  /// outermost `few` of those spread.
  [[nodiscard]] std::vector<Index> rows_beyond(MatrixView queries, Index few,
                                               bool only_times) const;

  JointData known;
  std::uint64_t seed = 0;
  std::shared_ptr<const JointDensity> density;

  /// Fits made for earlier rows, by the inputs that they do without.
  mutable std::map<std::vector<Index>, std::shared_ptr<const JointDensity>> partial_fits;
  mutable std::mutex mutex;
};

/// Throws InputError unless the parts agree and are within the limits.
void check_joint_data(const JointData& known);
void check_joint_queries(const JointData& known, MatrixView queries);

[[nodiscard]] JointData take_rows(const JointData& known, std::span<const Index> rows);

/// The draws that a row's `JointAnswers` come from.
[[nodiscard]] Matrix answer_draws(const JointPredictor& predictor, std::span<const double> row);

}  // namespace posterity
