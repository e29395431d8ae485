#include "train/validation.h"

#include <fmt/format.h>

#include <numeric>

#include "base/parallel.h"
#include "cluster/network.h"
#include "cluster/slots/search.h"
#include "posterity/metrics.h"

namespace posterity {

std::string validate_clustering(const ClusterModel& model, int sets, Random random, int threads) {
  std::vector<double> right(sets);
  std::vector<double> agreement(sets);
  parallel_for(sets, threads, [&](Index i) {
    Random stream = random.split(i);
    const MixtureDraw draw = model.body().draw(stream);
    const Clustering result = cluster(model, draw.points, {.threads = 1});
    right[i] = most_probable(result.count_posterior) ==
                       std::min(draw.num_components, model.card().max_clusters)
                   ? 100
                   : 0;
    agreement[i] = adjusted_rand_index(draw.labels, result.labels);
  });
  return fmt::format("count right {:.1f}%, ARI {:.3f}",
                     std::reduce(right.begin(), right.end()) / sets,
                     std::reduce(agreement.begin(), agreement.end()) / sets);
}

}  // namespace posterity
