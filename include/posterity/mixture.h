// A fitted mixture, from whichever engine: it labels rows, and imputes their missing cells.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/errors.h"
#include "posterity/matrix.h"

namespace posterity {

/// What a fit took a column for. A grade is a short scale or a small count.
enum class ColumnKind : std::uint8_t { unused, number, flag, grade, category };

/// The cluster of each row, in input order.
struct Assignment {
  std::vector<int> labels;  ///< From 0; the cluster that was largest in the fit comes first.
  Matrix responsibilities;  ///< Rows by clusters; each row sums to one and peaks at its label.
  std::vector<std::uint8_t> outliers;  ///< 1 where a row lies far from every cluster.
};

/// The clusters that a fit found, kept to label other rows. Copies are cheap.
class ClusterFit {
 public:
  ClusterFit() = default;

  [[nodiscard]] int num_clusters() const;
  [[nodiscard]] int num_columns() const;
  /// In a wide table, flags and grades are projected with the numbers, and count as those.
  [[nodiscard]] std::vector<ColumnKind> column_kinds() const;

  /// Labels rows that have the fit's columns, in the same order and units. Missing cells are
  /// treated as the fit treated its own. A code that the fit did not see counts as missing, and a
  /// grade as the nearest that it saw.
  [[nodiscard]] Assignment assign(MatrixView points, std::optional<int> threads = std::nullopt,
                                  const std::function<void()>& poll = {}) const;

  /// JSON text with a format version, which `from_json` reads back exactly.
  [[nodiscard]] std::string to_json() const;
  /// Throws InputError if `text` is not a whole fit of this or an earlier format version.
  [[nodiscard]] static ClusterFit from_json(std::string_view text);

 private:
  friend struct FittedMixture;
  std::shared_ptr<const struct FittedMixture> mixture_;
};

struct ImputeOptions {
  double level = 0.9;  ///< The probability that an interval holds the missing value.
  std::uint64_t seed = 0;
  /// Leave empty to use every core. The answer does not depend on it.
  std::optional<int> threads = std::nullopt;
  /// Called now and then on the calling thread. What it throws ends the work.
  std::function<void()> poll = {};
  /// Which columns are categories, as in `ClusterOptions`. An `ImputationModel` remembers them.
  std::vector<int> levels = {};
};

struct ImputedCell {
  Index row = 0;
  Index column = 0;
  /// The posterior mean, or of a grade the point of its scale that is nearest to that. Of a flag or
  /// a category it is the most probable value, and so are `low` and `high`.
  double value = 0;
  double low = 0;
  double high = 0;
  std::optional<double> probability = std::nullopt;  ///< Of that value of a flag or a category.
};

/// A value and a central interval for each missing cell, row by row. Each cluster is a Gaussian
/// whose parameters and missing cells are integrated out, and a row mixes the clusters by its
/// responsibilities. A column with fewer than two values is skipped, and one with no negative value
/// is imputed no negative value. Flags and categories follow their shares in each cluster. More
/// than 200 columns of numbers are taken as independent within a cluster.
[[nodiscard]] std::vector<ImputedCell> impute(MatrixView points, const Assignment& assignment,
                                              const ImputeOptions& options = {});

/// What is known of one cluster's Gaussian over the columns that are no categories, in the units
/// (value - centre) / scale. With independent columns, `mean` and `root` are empty.
struct ClusterSummary {
  std::vector<double> centre;
  std::vector<double> scale;
  std::vector<double> widening;  ///< Of each column's intervals, for having few values.
  std::vector<double> mean;
  std::vector<double> root;  ///< The covariance's lower Cholesky factor, row after row.
  double mean_weight = 0;    ///< How many rows the mean is worth.
  double covariance_weight = 0;
};

/// What is known of a flag, a grade or a category.
struct DiscreteSummary {
  Index column = 0;
  bool category = false;
  std::vector<double> values;         ///< Ascending.
  std::vector<double> probabilities;  ///< Clusters by values. Empty for a grade.
};

/// What it takes to impute rows that a fit has not seen.
struct ImputationModel {
  enum class Range : std::uint8_t { unknown, non_negative, any };
  std::vector<Range> ranges;  ///< Of each column but the categories; unknown without two values.
  std::vector<ClusterSummary> clusters;        ///< Empty if the table cannot be imputed.
  std::vector<DiscreteSummary> discrete = {};  ///< By rising column.
};

[[nodiscard]] ImputationModel fit_imputation(MatrixView points, const Assignment& assignment,
                                             const ImputeOptions& options = {});

/// As above for new rows, which do not affect one another. Throws InputError if `model` does not
/// have their columns and clusters.
[[nodiscard]] std::vector<ImputedCell> impute(const ImputationModel& model, MatrixView points,
                                              const Assignment& assignment,
                                              const ImputeOptions& options = {});

}  // namespace posterity
