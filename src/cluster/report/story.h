// What the text, the plots and the page share: checked findings, their profiles, and wording.
#pragma once

#include <string>
#include <vector>

#include "plot/wording.h"
#include "posterity/report.h"

namespace posterity {

struct Story : Findings {
  /// Fills in missing column names. Throws InputError if the parts do not fit together.
  explicit Story(const Findings& findings);

  Profiles profiles;

  [[nodiscard]] Index clusters() const { return std::ssize(profiles.sizes); }
  /// "3 clusters in 344 rows and 4 columns"
  [[nodiscard]] std::string headline() const;
  /// How probable the count is, and which comes second; empty if that is not known.
  [[nodiscard]] std::string confidence() const;
  /// How many rows are uncertain, and how many are outliers.
  [[nodiscard]] std::string doubts() const;
  /// The first and last count worth a bar: those over 0.5%, their neighbours and the one chosen.
  [[nodiscard]] std::pair<int, int> counts_to_show() const;
  /// At most `count` columns, the most separating first.
  [[nodiscard]] std::span<const Index> best_columns(Index count) const;
  /// A value of column j, with the digits that its spread within clusters makes meaningful.
  [[nodiscard]] std::string number(double value, Index j) const;
  [[nodiscard]] std::string share_of_rows(Index rows) const;
};

}  // namespace posterity
