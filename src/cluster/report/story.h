// What the text, the plots and the page share: checked findings, their profiles, and wording.
#pragma once

#include <string>
#include <vector>

#include "plot/wording.h"
#include "posterity/report.h"

namespace posterity {

struct Story : Findings {
  /// Fills in missing column names. Throws InputError if the parts do not fit together.
  explicit Story(const Findings& findings, bool every_median = false);

  Profiles profiles;
  /// For each column, its entry in `profiles.categories`, or -1 for numbers.
  std::vector<Index> category_of;

  [[nodiscard]] Index clusters() const { return std::ssize(profiles.sizes); }
  /// "3 clusters in 344 rows and 4 columns", or "No clear groups in" them.
  [[nodiscard]] std::string headline() const;
  /// How probable the count is, and which comes second; empty if that is not known.
  [[nodiscard]] std::string confidence() const;
  /// How many rows are uncertain, and how many are outliers.
  [[nodiscard]] std::string doubts() const;
  /// The first and last count worth a bar: of the dozen around the most probable, those over
  /// 0.5%, their neighbours and the one chosen.
  [[nodiscard]] std::pair<int, int> counts_to_show() const;
  /// At most `count` columns, the most separating first.
  [[nodiscard]] std::span<const Index> best_columns(Index count) const;
  /// The same among the columns that a scatter plot can show: no categories and no short scales.
  [[nodiscard]] std::vector<Index> best_measurements(Index count) const;
  [[nodiscard]] bool is_skewed(Index j) const { return profiles.shapes[j] == ColumnShape::skewed; }
  /// The median of a skewed column and the mean of another, in cluster c or, for `clusters()`, in
  /// all.
  [[nodiscard]] double centre(Index c, Index j) const;
  /// A value of column j, with the digits that its spread within clusters makes meaningful.
  [[nodiscard]] std::string number(double value, Index j) const;
  /// "0.93", or a dash.
  [[nodiscard]] std::string stability_of(Index c) const;
};

/// The name that the findings give column j, or else "column1" and so on.
[[nodiscard]] std::string column_name(const Findings& findings, Index j);

/// The share of cluster c's values, or for the number of clusters of all values, at each level.
[[nodiscard]] std::vector<double> level_shares(const CategoryProfile& category, Index c);

/// For each cluster, a sentence on what sets it apart.
[[nodiscard]] std::vector<std::string> descriptions(const Story& story);

}  // namespace posterity
