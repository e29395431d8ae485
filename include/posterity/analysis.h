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
