#pragma once

#include <string>

#include "posterity/cluster.h"
#include "posterity/priors.h"

namespace posterity {

/// How often the count is right, and the mean ARI, on the tables draw(0) .. draw(sets - 1).
[[nodiscard]] std::string validate_clustering(const ClusterModel& model, Index sets,
                                              const std::function<MixtureDraw(Index)>& draw);

}  // namespace posterity
