// What the user knows, worked into a fit: the number of clusters, and the labels of some rows.
#pragma once

#include <optional>
#include <vector>

#include "cluster/search/slots.h"

namespace posterity {

/// Joins and splits the clusters until there are `count`, and fits them to convergence. Where the
/// evidence does not ask for a split, it is made as k-means would, and keeps a usable size. If it
/// changed the clusters it returns the inverse temperature of the fit, which such a split raises.
std::optional<double> fit_given_count(const Sample& sample, SlotState& state, int count,
                                      Random random);

/// `known` has a label from 0 to `labels` - 1, or -1, for each of the sample's rows, and each label
/// occurs. Clusters with rows of several labels are divided among them, and those of one label are
/// joined. Label l becomes cluster l, and the clusters without a labelled row follow.
void follow_known_labels(const Sample& sample, SlotState& state, std::vector<int> known,
                         int labels);

}  // namespace posterity
