// The expectation step that `em` and `vi` share, with missing cells integrated out.
#pragma once

#include <span>
#include <vector>

#include "cluster/reference/moments.h"
#include "kernels/gaussians.h"
#include "mixture/categorical.h"

namespace posterity::engines {

/// A row's score for a component is log_weight + ln N(row | mean, covariance), plus the scores of
/// its levels.
struct Component {
  double log_weight = 0;
  std::vector<double> mean;
  Matrix covariance;
  Whitener whitener;  ///< Of `covariance`.
  LevelPredictive levels;
};

struct Expectation {
  /// Of the rows under each component's responsibilities. Missing cells enter by their conditional
  /// mean and covariance.
  std::vector<Moments> moments;
  SoftmaxTotals totals;
  Matrix counts = {};  ///< Components by the levels of the discrete columns.
};

/// Rows grouped by which cells they lack, and laid out for the kernels. Threads may share one.
class PatternBlocks {
 public:
  explicit PatternBlocks(MatrixView points, LevelRows levels = {});

  [[nodiscard]] const LevelRows& levels() const { return levels_; }

  /// Needs memory only for a block of rows. `result` is an argument so that its space is reused.
  void expect(std::span<const Component> components, Expectation& result) const;

  /// Rows by components.
  [[nodiscard]] Matrix responsibilities(std::span<const Component> components) const;

  /// Up to a cache-sized number of rows that have the same cells.
  struct Block {
    std::vector<Index> rows;
    std::vector<double> cells;  ///< The observed columns, as a ColumnBlock has them.
  };

  struct Pattern {
    std::vector<Index> order;  ///< The columns, those observed first.
    Index observed = 0;
    std::vector<Block> blocks;
  };

 private:
  Index rows_;
  Index columns_;
  LevelRows levels_;
  std::vector<Pattern> patterns_;
};

}  // namespace posterity::engines
