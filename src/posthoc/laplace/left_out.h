// Leave-one-out cross-validation of a network that is linearised in its weights. That is kernel
// ridge regression on the tangent kernel J J', for which it has a closed form.
#pragma once

#include "posthoc/laplace/linearisation.h"

namespace posterity::posthoc {

/// What the linear model is fitted to.
enum class Refit {
  weights,  ///< y - f + J w. Its solution is the network's own weights w, if training converged.
  targets,  ///< y, for a network whose outputs mean nothing.
};

/// Rows that a network was not trained on rarely give more `evidence` than this, in standard
/// errors.
constexpr double clear_evidence = 2.5;

struct LeftOut {
  double fitted = 0;  ///< The mean square of the network's errors.
  double error = 0;   ///< That of the linear model's, each without its row, at the best ridge.
  /// That the network has seen these rows: it bends towards a row's error, away from what the other
  /// rows predict for it. Only for Refit::weights.
  double evidence = 0;
};

/// For one output of a regression, and one token of each row. The prior of each tensor of weights
/// has their size and the intercept is free, so the answer follows the units of x and y.
[[nodiscard]] LeftOut leave_one_out(const Linearisation& model, const std::vector<Batch>& groups,
                                    std::int64_t output, Refit refit);

struct LeftOutLabels {
  /// Each row's own label or, if only the row itself holds the network to that, the runner-up.
  at::Tensor labels;
  /// That the network has seen these rows: those nearest the boundary are further from it than the
  /// other rows predict.
  double evidence = 0;
};

/// For a classifier with one label in every row. The linear model is of the margin between a row's
/// own logit and the highest other, so one kernel serves any number of classes.
[[nodiscard]] LeftOutLabels leave_labels_out(const Linearisation& model,
                                             const std::vector<Batch>& groups);

}  // namespace posterity::posthoc
