#pragma once

#include "cluster/networks/slots/settings.h"
#include "posterity/cluster.h"
#include "posterity/data_set.h"
#include "posterity/priors.h"

namespace posterity {

/// Throws InputError for a size that no prior can draw.
void check_draw_size(int max_clusters, Index rows, Index columns);

/// From the prior of a model that counts up to `max_clusters`, without missing cells.
[[nodiscard]] MixtureDraw draw_of_size(Family family, int max_clusters, Index rows, Index columns,
                                       Random& random, ColumnKinds kinds = ColumnKinds::numbers);

/// A table as a model meets it in training: from its family's prior, with a drawn number of rows
/// and columns within the card's range, and sometimes with missing cells.
[[nodiscard]] MixtureDraw draw_training_table(const SlotSettings& settings, const ModelCard& card,
                                              Random& random,
                                              std::optional<ColumnKinds> kinds = std::nullopt);

/// A draw whose targets are its rows' clusters.
[[nodiscard]] MixtureDraw as_mixture(const DataSet& draw);

}  // namespace posterity
