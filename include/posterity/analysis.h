// What an analyst asks of a clustering, from whichever engine: what the clusters are like, how far
// they hold, what the missing cells may be, and how to label next month's file.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/cluster.h"
#include "posterity/schema.h"
#include "posterity/table.h"

namespace posterity {

/// How the levels of one category fall into the clusters.
struct CategoryProfile {
  std::string name;
  std::vector<std::string> levels;  ///< The commonest first.
  Matrix counts;                    ///< Clusters by levels.
  double association = 0;           ///< Cramér's V: 0 for none, 1 if either fixes the other.
  std::optional<Index> column = std::nullopt;  ///< Among the points, if it is one of theirs.
};

/// What describes a column best.
enum class ColumnShape : std::uint8_t {
  plain,
  skewed,       ///< Never negative, with a long upper tail: medians and a log scale suit it.
  short_scale,  ///< A few whole numbers, as of a flag or a grade.
  category,     ///< Its means, standard deviations and medians are NaN.
};

/// Rows count towards the cluster of their label. Outliers are left out of the means and standard
/// deviations, except in a cluster that has nothing else. Weights, scaled to average 1, enter all
/// but `sizes`, `uncertain` and `outliers`.
struct Profiles {
  std::vector<Index> sizes;
  std::vector<Index> uncertain;  ///< Rows of each cluster whose probability is under `sure`.
  std::vector<Index> outliers;
  Matrix means;  ///< Clusters by columns, in the table's units; NaN without a value.
  Matrix sds;    ///< The same; NaN with fewer than two values.
  std::vector<double> overall_means;
  std::vector<double> overall_sds;
  /// For each column, the share of its variance that lies between clusters. A category's
  /// variance is that of its levels' indicators, which makes this Goodman and Kruskal's tau.
  std::vector<double> separation;
  std::vector<Index> ranking;               ///< The columns from the most separating to the least.
  std::vector<CategoryProfile> categories;  ///< From the most associated to the least.
  std::vector<double> shares = {};          ///< Of the clusters; they sum to one.
  std::vector<ColumnShape> shapes = {};
  /// The clusters and then all rows, by columns. The quartiles are NaN unless the column is skewed.
  Matrix medians = {};
  Matrix lower_quartiles = {};
  Matrix upper_quartiles = {};

  static constexpr double sure = 0.9;
};

struct ProfileOptions {
  /// Empty if every column holds numbers, or else one for each column.
  std::span<const Variable> variables = {};
  std::span<const double> weights = {};  ///< Empty, or a relative weight for each row.
  /// Medians take most of the time. Without this, only skewed columns are sure to have them.
  bool every_median = true;
};

/// `categories` are further ones, beside the columns of `points`. Throws InputError unless the
/// arguments agree in rows and columns.
[[nodiscard]] Profiles profile(MatrixView points, const Assignment& assignment,
                               std::span<const Category> categories = {},
                               const ProfileOptions& options = {});

/// The most probable count other than `num_clusters`, if any has a probability above zero.
[[nodiscard]] std::optional<int> runner_up(std::span<const double> count_posterior,
                                           int num_clusters);

struct StabilityOptions {
  int resamples = 20;
};

/// How well each cluster comes back when the rows are resampled and clustered again by `options`,
/// which are those that gave `found`: the mean Jaccard index with its best match (Hennig, 2007).
/// By Hennig's guide, 0.75 and over is stable, and 0.5 and under is no pattern. A resample holds
/// the distinct rows of a bootstrap, 63% of all. NaN for a cluster that is in no resample.
[[nodiscard]] std::vector<double> cluster_stability(const ClusterModel& model, MatrixView points,
                                                    const Assignment& found,
                                                    const ClusterOptions& options = {},
                                                    const StabilityOptions& resampling = {});

/// Whether that takes no more than a few seconds, so that a report can have it unasked.
[[nodiscard]] bool is_stability_cheap(MatrixView points, const Assignment& found,
                                      const ClusterOptions& options);

/// How a column's cells were spread in a fit, in a sample of its rows.
struct ColumnBaseline {
  std::vector<double> edges;  ///< For numbers, ascending: bin b ends with edge b.
  /// For each bin or level; then for what is higher, or another level; then for the gaps.
  std::vector<double> counts;
};

/// `variables` has one entry for each column, here and below.
[[nodiscard]] std::vector<ColumnBaseline> column_baselines(MatrixView points,
                                                           std::span<const Variable> variables);

/// A handful of rows is seldom drawn at random, and says nothing of its source.
inline constexpr Index least_drift_rows = 20;

/// Warnings that name the columns whose cells are spread otherwise than in the fit, by more than
/// chance explains and by enough to matter. Too few rows, or no baselines, give none.
[[nodiscard]] Diagnostics find_drift(std::span<const ColumnBaseline> baselines, MatrixView points,
                                     std::span<const Variable> variables);

/// A fit together with the way its table was read: the file of `--save`.
struct SavedFit {
  ClusterFit fit;
  std::vector<NumberColumn> columns;
  std::vector<std::string> missing;  ///< The extra spellings in `ReadOptions`.
  bool keep_codes = false;
  std::vector<double> count_posterior;
  ImputationModel imputation = {};
  /// Empty, or for each column its levels, of which numbers have none.
  std::vector<std::vector<std::string>> levels = {};
  std::vector<ColumnBaseline> baselines = {};  ///< Empty, or one for each column.

  /// `columns` with their `levels`, for `match_cluster_inputs`.
  [[nodiscard]] std::vector<Variable> variables() const;
  void set_variables(std::span<const Variable> variables);

  [[nodiscard]] std::string to_json() const;
  /// Throws InputError, naming `source`, unless `text` is a whole fit of this or an earlier
  /// version.
  [[nodiscard]] static SavedFit from_json(std::string_view text, std::string_view source);
};

}  // namespace posterity
