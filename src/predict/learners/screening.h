// What the fits take from a wide table: its most telling columns, and a direction through them all.
#pragma once

#include <vector>

#include "kernels/panels.h"
#include "posterity/data_set.h"

namespace posterity {

class Archive;

/// A table with more columns than this is screened. The network learned from none wider.
inline constexpr Index max_unscreened_columns = 100;

/// The `count` columns that tell most about the targets, each on its own, by rising position.
/// `targets` are outputs by rows, centred.
[[nodiscard]] std::vector<Index> screen_columns(const DataSet& known, const Panel& targets,
                                                Index count);

/// Partial least squares on every column. It gathers effects that are too many, and each too small,
/// to pass the screen.
class DenseScores {
 public:
  DenseScores() = default;
  /// The rows are in random order. It takes the number of components that predicts best.
  DenseScores(const DataSet& known, const Panel& targets);

  [[nodiscard]] Index outputs() const { return slopes_.rows() / folds; }
  /// Outputs by rows. With `known` these are the known rows, each scored by a fit to the others.
  [[nodiscard]] Panel score(MatrixView inputs, bool known) const;

  void store(Archive& archive, Index columns);

 private:
  static constexpr Index folds = 5;

  /// A number, or the indicator of a level, standardised.
  struct Feature {
    Index column = 0;
    bool is_level = false;
    double level = 0;
    double mean = 0;
    double sd = 1;

    void store(Archive& archive);
  };

  void add_feature(Feature feature, MatrixView inputs);
  /// Rows by features.
  [[nodiscard]] Panel standardise(MatrixView inputs) const;

  std::vector<Feature> features_;
  Panel slopes_;  ///< For each output and each fold, by features.
};

}  // namespace posterity
