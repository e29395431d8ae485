// A network errs less on the rows that it was trained on than on new ones, by orders of magnitude
// if it overfits. The difference is its optimism. Every method takes it into account by choosing
// its noise and prior on targets that the network misses as it would miss new ones.
#pragma once

#include "posthoc/residuals.h"

namespace posterity::posthoc {

/// A mean square that grows by less is left as it is: a 90% interval still covers 86%.
constexpr double slight_growth = 1.25;

/// The same inputs, with a regression's targets each moved up or down, and with some labels
/// changed.
struct Unseen {
  Batches data;
  Residuals residuals;
  double optimism = 0;  ///< What a regression's mean square has gained, averaged over the outputs.
};

/// What the user has left to the fit. Regression's targets change only for the noise's sake, and
/// labels only for the prior's.
struct Unset {
  bool noise = false;
  bool prior = false;

  [[nodiscard]] bool matters(const Task& task) const {
    return task.likelihood == Likelihood::regression ? noise : prior;
  }
};

/// `seen` is the data as it is, in any order. It comes back unchanged if the network does not
/// overfit it, has no gradients, or is too large to tell.
[[nodiscard]] Unseen as_if_unseen(const Network& network, const Unseen& seen, const Task& task,
                                  Unset unset, std::uint64_t seed);

/// The same for a snapshot, after a pass that finds the residuals and refuses their slips.
[[nodiscard]] Unseen checked_as_if_unseen(const Network& network, const Batches& data,
                                          const Task& task, Unset unset, std::uint64_t seed);

}  // namespace posterity::posthoc
