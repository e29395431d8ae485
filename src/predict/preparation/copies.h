// Known rows that are copies of each other, and so are one observation.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "posterity/data_set.h"

namespace posterity {

class Archive;

/// For each row, the first row of which it is a copy, or itself. Equal rows are copies where chance
/// would hardly repeat them. Where inputs and targets take few values they are separate
/// observations, and their numbers are what the table has to tell. Copies may differ in one column,
/// such as a date of export. Rows that share a rare numeric target need only be nearly equal.
[[nodiscard]] std::vector<Index> find_originals(const DataSet& known);

/// In a table that repeats its rows, a new row with a known row's inputs may be one more copy.
class Copies {
 public:
  struct Match {
    double target = 0;
    double chance = 0;  ///< That the new row is a copy, and so has this target.
  };

  Copies() = default;
  /// Removes the copies from `known`. The row that stays has their mean weight.
  explicit Copies(DataSet& known);

  [[nodiscard]] Index removed() const { return removed_; }
  [[nodiscard]] std::optional<Match> match(std::span<const double> inputs) const;

  void store(Archive& archive, int num_classes);

 private:
  struct Original {
    std::uint64_t hash = 0;  ///< Of its inputs, which no row with another target has.
    double target = 0;
    Index count = 0;

    void store(Archive& archive);
  };

  std::vector<Original> originals_;  ///< By rising hash.
  /// As in a Dirichlet process: after m equal rows, the next is a copy with chance m / (m + this).
  double concentration_ = 1;
  Index removed_ = 0;
};

}  // namespace posterity
