// The fits that learn from every known row by descent: a perceptron and boosted trees.
#pragma once

#include <optional>

#include "predict/learners/boosted_trees.h"
#include "predict/learners/coded_targets.h"
#include "predict/learners/design.h"
#include "predict/learners/neural_fit.h"

namespace posterity {

struct FoldOptions {
  std::optional<TargetScale> scale = std::nullopt;  ///< For regression.
  float noise = 0;                                  ///< As for `NeuralFit`.
  /// Whether coding the rows takes their targets, so that each fold needs a coder of its own.
  bool codes_by_targets = true;
};

/// Both are fitted once for each fold. A known row is judged by the pair that did not see it, and a
/// new row by the mean of all. Their opinions are outputs by rows: latent values, or logits.
class FoldFits {
 public:
  FoldFits() = default;
  /// The first rows in `order` have `folds`, and the opinions about them are appended to
  /// `left_out`. Any other row is held out only with its subject.
  FoldFits(const DataSet& known, std::span<const Index> order, std::span<const int> folds,
           const FoldOptions& options, Random random, std::vector<Panel>& left_out);

  [[nodiscard]] Index size() const { return members_.empty() ? 0 : members_[0].trees ? 2 : 1; }
  /// Appends an opinion for each fit.
  void consult(MatrixView queries, std::vector<Panel>& fits) const;

  void store(Archive& archive, Index columns, int num_classes);

 private:
  struct Member {
    NeuralFit perceptron;
    std::optional<BoostedTrees> trees;

    /// For each fit, scores by rows.
    [[nodiscard]] std::vector<Panel> scores(const Panel& cells) const;
  };

  int num_classes_ = 0;
  std::vector<Member> members_;
  std::vector<DesignCoder> coders_;  ///< One for all members, or one for each.
};

}  // namespace posterity
