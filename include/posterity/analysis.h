// What an analyst asks of a clustering, from whichever engine: what the clusters are like, what the
// missing cells may hold, and how to label next month's file.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/cluster.h"
#include "posterity/table.h"

namespace posterity {

/// How the levels of one category fall into the clusters.
struct CategoryProfile {
  std::string name;
  std::vector<std::string> levels;  ///< The commonest first.
  Matrix counts;                    ///< Clusters by levels.
  double association = 0;           ///< Cramér's V: 0 for none, 1 if either fixes the other.
};

/// Rows count towards the cluster of their label. Outliers are left out of the means and standard
/// deviations, except in a cluster that has nothing else.
struct Profiles {
  std::vector<Index> sizes;
  std::vector<Index> uncertain;  ///< Rows of each cluster whose probability is under `sure`.
  std::vector<Index> outliers;
  Matrix means;  ///< Clusters by columns, in the table's units; NaN without a value.
  Matrix sds;    ///< The same; NaN with fewer than two values.
  std::vector<double> overall_means;
  std::vector<double> overall_sds;
  /// For each column, the share of its variance that lies between clusters.
  std::vector<double> separation;
  std::vector<Index> ranking;               ///< The columns from the most separating to the least.
  std::vector<CategoryProfile> categories;  ///< From the most associated to the least.

  static constexpr double sure = 0.9;
};

/// Throws InputError unless `assignment` and `categories` have one entry per row of `points`.
[[nodiscard]] Profiles profile(MatrixView points, const Assignment& assignment,
                               std::span<const Category> categories = {});

/// The most probable count other than `num_clusters`, if any has a probability above zero.
[[nodiscard]] std::optional<int> runner_up(std::span<const double> count_posterior,
                                           int num_clusters);

struct ImputeOptions {
  double level = 0.9;  ///< The probability that an interval holds the missing value.
  std::uint64_t seed = 0;
  /// Leave empty to use every core. The answer does not depend on it.
  std::optional<int> threads = std::nullopt;
  /// Called now and then on the calling thread. What it throws ends the work.
  std::function<void()> poll = {};
};

struct ImputedCell {
  Index row = 0;
  Index column = 0;
  double value = 0;  ///< The posterior mean.
  double low = 0;
  double high = 0;
};

/// A value and a central interval for each missing cell, row by row. Each cluster is a Gaussian
/// whose parameters and missing cells are integrated out, and a row mixes the clusters by its
/// responsibilities. A column with fewer than two values is skipped, and one with no negative value
/// is imputed no negative value.
[[nodiscard]] std::vector<ImputedCell> impute(MatrixView points, const Assignment& assignment,
                                              const ImputeOptions& options = {});

/// What is known of one cluster's Gaussian, in the units (value - centre) / scale.
struct ClusterSummary {
  std::vector<double> centre;
  std::vector<double> scale;
  std::vector<double> widening;  ///< Of each column's intervals, for having few values.
  std::vector<double> mean;
  std::vector<double> root;  ///< The covariance's lower Cholesky factor, row after row.
  double mean_weight = 0;    ///< How many rows the mean is worth.
  double covariance_weight = 0;
};

/// What it takes to impute rows that a fit has not seen.
struct ImputationModel {
  enum class Range : std::uint8_t { unknown, non_negative, any };
  std::vector<Range> ranges;             ///< By column. One with fewer than two values is unknown.
  std::vector<ClusterSummary> clusters;  ///< Empty if the table cannot be imputed.
};

[[nodiscard]] ImputationModel fit_imputation(MatrixView points, const Assignment& assignment,
                                             const ImputeOptions& options = {});

/// As above for new rows, which do not affect one another. Throws InputError if `model` does not
/// have their columns and clusters.
[[nodiscard]] std::vector<ImputedCell> impute(const ImputationModel& model, MatrixView points,
                                              const Assignment& assignment,
                                              const ImputeOptions& options = {});

/// A fit together with the way its table was read: the file of `--save`.
struct SavedFit {
  ClusterFit fit;
  std::vector<NumberColumn> columns;
  std::vector<std::string> missing;  ///< The extra spellings in `ReadOptions`.
  bool keep_codes = false;
  std::vector<double> count_posterior;
  ImputationModel imputation = {};

  [[nodiscard]] std::string to_json() const;
  /// Throws InputError, naming `source`, unless `text` is a whole fit of this or an earlier
  /// version.
  [[nodiscard]] static SavedFit from_json(std::string_view text, std::string_view source);
};

}  // namespace posterity
