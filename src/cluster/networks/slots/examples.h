// Training examples: the views of a search on a table whose truth is known, with their targets.
#pragma once

#include <vector>

#include "cluster/networks/slots/network.h"
#include "posterity/priors.h"

namespace posterity {

/// How many rows of a settled search are kept to train its calibration.
inline constexpr int example_rows = 96;

struct SlotExample {
  SlotView view;
  int count = 0;    ///< The true number of clusters that have rows.
  Floats weights;   ///< Of each slot in the losses.
  Floats strays;    ///< 1 for a slot that holds mostly outliers.
  Floats leaders;   ///< 1 for the largest slot of each true cluster.
  Floats together;  ///< Slots by slots: how far their rows come from one true cluster.

  /// The rest is filled for a settled search only.
  Floats log_weights;  ///< Of each slot in the mixture; the scores include them.
  Floats scores;       ///< example_rows by slots.
  /// example_rows by slots: 1 for the slots of the cluster matched to the row's true one. If none
  /// is matched, 1 for every slot outside the cluster that the row was given.
  Floats right;
};

/// Runs one search with the network as it stands, so that it learns on the states it brings about.
[[nodiscard]] std::vector<SlotExample> collect_examples(const MixtureDraw& draw,
                                                        const SlotSettings& settings,
                                                        const SlotNetwork& network, Random random);

}  // namespace posterity
