// Gradient-boosted trees on histograms, with every class's score in each leaf.
#pragma once

#include <vector>

#include "kernels/boosting.h"
#include "posterity/random.h"
#include "predict/learners/binning.h"
#include "predict/learners/loss.h"

namespace posterity {

class Archive;

class BoostedTrees {
 public:
  /// A tree costs time in proportion to the classes, and past this many it repays little of it.
  static constexpr int max_classes = 32;

  BoostedTrees() = default;
  /// Adds trees for as long as the loss of the `held` rows falls.
  BoostedTrees(const LabelledRows& rows, const LabelledRows& held, int num_classes, Random random);

  /// Scores by rows, from columns by rows.
  [[nodiscard]] Panel predict(const Panel& cells) const;

  void store(Archive& archive, Index columns, int num_classes);

 private:
  struct Tree {
    std::vector<TreeFork> forks;
    std::vector<float> values;  ///< Scores by leaves.

    /// `leaves` is scratch space.
    void add_to(Panel& scores, const BinnedCells& cells, std::vector<std::uint8_t>& leaves) const;
    void store(Archive& archive);
  };
  class Grower;

  [[nodiscard]] Panel at_rest(Index rows) const;

  Binning binning_;
  std::vector<float> resting_;
  std::vector<Tree> trees_;
};

}  // namespace posterity
