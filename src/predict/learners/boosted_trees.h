// Gradient-boosted trees on histograms, with every class's score in each leaf.
#pragma once

#include <vector>

#include "posterity/random.h"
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

  /// Rows by scores, from rows by columns.
  [[nodiscard]] Panel predict(const Panel& cells) const;

  void store(Archive& archive, Index columns, int num_classes);

 private:
  struct Node {
    int column = -1;  ///< Negative for a leaf.
    float threshold = 0;
    /// The child for cells up to the threshold, with the other after it; or a leaf's first value.
    int next = 0;

    void store(Archive& archive);
  };
  struct BinnedCells;
  class Grower;

  /// Adds a tree's values to the scores of every row, which lie `stride` apart.
  void add_tree(int root, const Panel& cells, float* scores, Index stride) const;

  std::vector<float> resting_;
  std::vector<int> roots_;
  std::vector<Node> nodes_;
  std::vector<float> values_;
};

}  // namespace posterity
