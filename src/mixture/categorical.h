// The likelihood of discrete columns, which are independent within a component.
//
// A column whose levels have the shares p in the whole table is, in each component, either
// irrelevant, with those same shares, or has shares of its own, drawn from Dirichlet(alpha p). Both
// are integrated out. Every density here is divided by that of the same cells under p, so a column
// that says nothing adds nothing, and a missing cell is left out.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/levels.h"
#include "mixture/levels.h"

namespace posterity {

/// The levels of all columns are numbered through, and `missing()` stands for a missing cell.
struct LevelPrior {
  static constexpr double relevance = 0.5;  ///< The chance that a column has shares of its own.

  explicit LevelPrior(std::span<const LevelMap> maps);

  std::vector<int> first = {0};  ///< Each column's first level, and then the number of all.
  std::vector<bool> ordered;
  std::vector<double> concentration;  ///< Each column's alpha.
  std::vector<double> shares;
  std::vector<double> log_shares;
  std::vector<double> log_normalisers;  ///< Of each column's Dirichlet density.

  [[nodiscard]] int columns() const { return static_cast<int>(ordered.size()); }
  [[nodiscard]] int missing() const { return first.back(); }
};

/// The discrete cells of some rows. Without discrete columns it is empty, and has no prior.
struct LevelRows {
  std::shared_ptr<const LevelPrior> prior;
  int columns = 0;
  Index count = 0;
  std::vector<std::int32_t> cells;  ///< Row after row.

  [[nodiscard]] std::span<const std::int32_t> row(Index i) const {
    return std::span(cells).subspan(i * columns, columns);
  }
};

[[nodiscard]] LevelRows read_levels(std::span<const LevelMap> maps, MatrixView points,
                                    std::span<const Index> rows);

[[nodiscard]] LevelRows select_rows(const LevelRows& rows, std::span<const int> chosen);

/// The weighted number of cells at each level, and last of missing ones.
void count_levels(const LevelRows& rows, const double* weights, std::vector<double>& counts);

/// The log evidence of cells with these counts, over all columns.
[[nodiscard]] double log_evidence(const LevelPrior& prior, std::span<const double> counts);

/// What a component expects of a further row.
struct LevelPredictive {
  std::vector<double> probabilities;  ///< Of each level.
  /// For each level and `missing()`, a pair: ln(probability / share), and what that gains if one of
  /// the component's own cells at the level is left out first.
  std::vector<double> scores;
  double log_evidence = 0;
  double relevant_columns = 0;  ///< How many are expected to have shares of their own.
};

void predict(const LevelPrior& prior, std::span<const double> counts, LevelPredictive& predictive);

/// For a stored component, from which no row is left out.
[[nodiscard]] LevelPredictive fixed_predictive(const LevelPrior& prior,
                                               std::vector<double> probabilities);

/// Adds each row's log predictive to `scores`. A row of which the component `own`s the share w
/// gets w times its leave-one-out score and 1 - w times the plain one. `own` may be null.
void add_level_scores(const LevelRows& rows, const LevelPredictive& predictive, const double* own,
                      double* scores);

/// The scores of many components, side by side, so that one pass over the cells serves several.
class LevelTables {
 public:
  static constexpr Index together = level_lanes / 2;

  void add(const LevelPredictive& predictive);
  /// For `count` rows from `first`, writes the pairs of scores, summed over the row's cells, of
  /// `together` components from `component`, which is a multiple of that.
  void sum(const LevelRows& rows, Index first, Index count, Index component, float* sums) const;

 private:
  std::vector<float> scores_;
  Index count_ = 0;
};

}  // namespace posterity
