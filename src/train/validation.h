#pragma once

#include <string>

#include "posterity/cluster.h"
#include "posterity/random.h"

namespace posterity {

/// How often the count is right, and the mean ARI, on tables like those of training.
[[nodiscard]] std::string validate_clustering(const ClusterModel& model, int sets, Random random,
                                              int threads);

}  // namespace posterity
