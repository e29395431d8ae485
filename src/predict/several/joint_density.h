// The distribution of several targets given the inputs: a blend of chains, on the targets' own
// scales.
#pragma once

#include "predict/several/chain.h"
#include "predict/several/scales.h"

namespace posterity {

class JointDensity {
 public:
  JointDensity() = default;
  /// It does without the inputs in `absent`, which is rising.
  JointDensity(const JointData& known, std::span<const Index> absent, const Random& random);

  /// `count` by targets. The first draws are the same however many follow.
  [[nodiscard]] Matrix draw(std::span<const double> inputs, Index count,
                            const Random& random) const;
  /// Those that are used.
  [[nodiscard]] const std::vector<InputFeature>& features() const { return features_; }

  void store(Archive& archive, Index inputs, Index targets);

 private:
  [[nodiscard]] Matrix draw_scaled(const TargetChain& chain, MatrixView features,
                                   std::span<Random> streams) const;

  std::vector<InputFeature> features_;
  std::vector<double> constants_;  ///< Each target's value, for those that do not vary.
  std::vector<Index> varying_;  ///< The positions of the others, which all that follows is about.
  std::vector<BoundedScale> scales_;
  std::vector<TargetChain> chains_;
  Matrix shares_;  ///< Targets by the chains' members.
};

/// The known rows in a random order, in which copies of a row follow each other, and the places in
/// that order at which `folds` about equal folds start, and the last one ends.
struct Shuffled {
  Shuffled(const JointData& known, Index folds, Random random);

  std::vector<Index> order;
  std::vector<Index> starts;
};

}  // namespace posterity
