// Ridge regressions of each target on the features and on the targets before it.
#pragma once

#include <span>
#include <vector>

#include "predict/archive.h"

namespace posterity {

/// Rows on the scales of `scales.h`.
struct ScaledRows {
  Matrix features;
  Matrix targets;
  std::vector<double> weights;  ///< Their mean is about 1.

  [[nodiscard]] Index rows() const { return targets.rows(); }
  [[nodiscard]] ScaledRows take(std::span<const Index> rows) const;
};

class LinearChain {
 public:
  LinearChain() = default;
  /// Each target gets the penalty under which it is predicted best from the other rows. `means`
  /// receives those predictions, rows by targets.
  LinearChain(const ScaledRows& rows, Matrix& means);

  /// The part of target k's mean that comes from the features, and that from the earlier targets.
  [[nodiscard]] double from_features(Index k, std::span<const double> features) const;
  [[nodiscard]] double from_targets(Index k, std::span<const double> targets) const;
  [[nodiscard]] double slope(Index k, Index feature) const { return slopes_(k, 1 + feature); }
  [[nodiscard]] double sd(Index k) const { return sds_[k]; }

  void store(Archive& archive, Index features, Index targets);

 private:
  Matrix slopes_;  ///< Targets by the intercept, the features and the targets.
  std::vector<double> sds_;
};

}  // namespace posterity
