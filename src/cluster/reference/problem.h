#pragma once

#include <span>
#include <vector>

#include "base/context.h"
#include "cluster/reference/engine.h"
#include "cluster/reference/standard_table.h"

namespace posterity::engines {

/// What `run_engine` hands to an engine once the options are checked.
struct Problem {
  const StandardTable& table;
  const ClusterOptions& options;
  std::vector<int> start;  ///< Labels 0 .. start_count - 1, each in use; or empty.
  int start_count = 0;
  int max_clusters = 0;
};

/// `vi`, `em` and `kmeans`: fits each count from several starts, and chooses one.
[[nodiscard]] EngineAnswer search_counts(const Problem& problem);

/// `gibbs`.
[[nodiscard]] EngineAnswer sample_partitions(const Problem& problem);

}  // namespace posterity::engines
