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
  double level_parameters = 0;  ///< The free parameters of the discrete columns.
};

/// The statistics of each label's rows. A missing number counts as its label's mean in that column,
/// with its label's variance there.
[[nodiscard]] Expectation label_statistics(MatrixView points, const LevelRows& levels,
                                           std::span<const int> labels, int count);

/// Maximum likelihood by EM, with 1e-6 added to each variance. The objective is the log likelihood
/// of the observed cells. A discrete column has the same shares in all components, unless shares of
/// their own are worth their price in the BIC.
[[nodiscard]] MixtureFit fit_em(const PatternBlocks& rows, const Expectation& start,
                                const Stopping& stopping);

/// Mean-field variational inference with Dirichlet(1) weights, for complete rows. The objective is
/// the whole lower bound on the log evidence: it keeps the terms that depend only on the count,
/// which scikit-learn drops.
[[nodiscard]] MixtureFit fit_vi(const PatternBlocks& rows, const Expectation& start,
                                const NormalWishart& prior, const Stopping& stopping);

}  // namespace posterity::engines
