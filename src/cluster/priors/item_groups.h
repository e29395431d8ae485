// The part of the general prior in which each column is an item: a question, a symptom or a gene.
#pragma once

#include <vector>

#include "posterity/priors.h"

namespace posterity {

/// Groups of the given sizes in columns of the given kinds. Each column records a latent response:
/// its group's effect, plus traits that make columns depend on one another within a group, plus
/// noise. Groups that the columns hardly tell apart are joined.
[[nodiscard]] MixtureDraw item_groups(std::vector<Index> sizes, Index columns, ColumnKinds kinds,
                                      Random& random);

/// Makes the columns from `first` on discrete items of the groups that `draw` has already. Some
/// follow the groups, some the numbers before them, and some nothing.
void add_items(MixtureDraw& draw, Index first, Random& random);

}  // namespace posterity
