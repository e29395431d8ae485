#include "train/validation.h"

#include <fmt/format.h>

#include <numeric>

#include "base/context.h"
#include "cluster/labels.h"
#include "posterity/metrics.h"

namespace posterity {

std::string validate_clustering(const ClusterModel& model, Index sets,
                                const std::function<MixtureDraw(Index)>& draw) {
  std::vector<double> right(sets);
  std::vector<double> agreement(sets);
  const auto score_set = [&](Index i) {
    const MixtureDraw table = draw(i);
    ClusterOptions options;
    options.levels = table.levels;
    const Clustering result = cluster(model, table.points, options);
    right[i] = most_probable(result.count_posterior) ==
                       std::min<Index>(table.num_components, std::ssize(result.count_posterior))
                   ? 100
                   : 0;
    agreement[i] = adjusted_rand_index(table.labels, result.labels);
  };
  parallel_for(sets, score_set);
  return fmt::format("count right {:.1f}%, ARI {:.3f}",
                     std::reduce(right.begin(), right.end()) / sets,
                     std::reduce(agreement.begin(), agreement.end()) / sets);
}

}  // namespace posterity
