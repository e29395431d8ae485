// One fit of a Gaussian mixture from one start. `em` and `vi` follow scikit-learn step for step.
#pragma once

#include <span>
#include <vector>

#include "base/context.h"
#include "cluster/reference/expectation.h"

namespace posterity::engines {

struct Stopping {
  int max_iterations = 100;
  double tolerance = 1e-3;
};

struct MixtureFit {
  std::vector<Component> components;
  std::vector<double> weights;  ///< The mixing proportions.
  double objective = 0;         ///< Higher is better.
  int iterations = 0;
  bool converged = false;
};

/// The moments of each label's rows. A missing cell counts as its label's mean in that column, with
/// its label's variance there.
[[nodiscard]] std::vector<Moments> label_moments(MatrixView points, std::span<const int> labels,
                                                 int count);

/// Maximum likelihood by EM, with 1e-6 added to each variance. The objective is the log likelihood
/// of the observed cells.
[[nodiscard]] MixtureFit fit_em(const PatternBlocks& rows, std::span<const Moments> start,
                                const Stopping& stopping);

/// Mean-field variational inference with Dirichlet(1) weights, for complete rows. The objective is
/// the whole lower bound on the log evidence: it keeps the terms that depend only on the count,
/// which scikit-learn drops.
[[nodiscard]] MixtureFit fit_vi(const PatternBlocks& rows, std::span<const Moments> start,
                                const NormalWishart& prior, const Stopping& stopping);

}  // namespace posterity::engines
