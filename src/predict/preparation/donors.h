// What a new row may hold where it has a gap, or a level, that the known rows give no account of.
#pragma once

#include <span>
#include <vector>

#include "kernels/panels.h"
#include "posterity/data_set.h"

namespace posterity {

class Archive;

/// The fits cannot have learned what such a cell means. So the row is answered as the mixture of
/// its completions, each with the cells of a known row that resembles it.
class Donors {
 public:
  Donors() = default;
  /// The rows are in random order.
  explicit Donors(const DataSet& known);

  /// Equally likely completions of the row: only itself, if the fits know what to make of it.
  [[nodiscard]] Matrix complete(std::span<const double> row) const;

  void store(Archive& archive, Index columns);

 private:
  struct Column {
    bool gaps_are_learned = false;
    std::vector<double> levels;  ///< Of a category, rising.
    double mean = 0;             ///< Of the donors, as is the spread; 0 for a constant.
    double spread = 0;

    [[nodiscard]] float standardise(double x) const;
    void store(Archive& archive);
  };

  [[nodiscard]] std::vector<Index> nearest(std::span<const double> row,
                                           std::span<const Index> wanted) const;
  void standardise_rows();

  std::vector<Column> columns_;
  Matrix rows_;     ///< By rising target.
  Panel standard_;  ///< The same, standardised.
};

}  // namespace posterity
