// Categories with too many levels for an indicator each, such as the codes of users and of items.
#pragma once

#include <vector>

#include "posterity/data_set.h"

namespace posterity {

class Archive;

/// Each level gets a random effect on the target, from all known rows and beside those of the other
/// such columns. The fits read the effects and the level's number of rows. In the column itself
/// only the commonest levels stay apart.
class LevelEffects {
 public:
  LevelEffects() = default;
  /// Rewrites `known` as the fits take it. A row's effects come from other folds than its own. The
  /// rows are in random order, and their targets are not all equal.
  explicit LevelEffects(DataSet& known);

  [[nodiscard]] Matrix apply(Matrix inputs) const;

  /// Adds the number of columns that it appends to `columns`.
  void store(Archive& archive, Index& columns);

 private:
  struct Factor {
    Index column = 0;
    std::vector<double> codes;  ///< Rising.
    std::vector<bool> is_common;
    Matrix features;  ///< For each level: its effect on each output, and ln(1 + its rows).

    /// The level's position, or the number of levels for a gap or an unknown code.
    [[nodiscard]] Index find(double code) const;
    [[nodiscard]] double merged(Index level) const;
    void store(Archive& archive);
  };

  std::vector<Factor> factors_;
};

}  // namespace posterity
