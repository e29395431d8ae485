// Clustering: how many groups a table has, and which row is in which.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "posterity/engines.h"
#include "posterity/errors.h"
#include "posterity/matrix.h"
#include "posterity/mixture.h"

namespace posterity {

/// What a model can take.
struct ModelCard {
  std::string name;
  std::string description;
  int max_clusters = 0;
  int min_rows = 0;  ///< Smaller tables are answered with a warning.
  int max_rows = 0;  ///< Larger tables are sampled for the network, and then every row is assigned.
  int max_columns = 0;     ///< Wider tables are refused.
  double max_missing = 0;  ///< The largest share of missing cells seen in training.
};

/// A trained Cluster-PFN. Copies are cheap, and threads may share one.
class ClusterModel {
 public:
  /// Opens a shipped model by name, or else a safetensors file written by `posterity train`.
  [[nodiscard]] static ClusterModel load(const std::string& name_or_path);
  /// The names of the models built into the library; the first is the default.
  [[nodiscard]] static std::vector<std::string> shipped();

  [[nodiscard]] const ModelCard& card() const;

 private:
  friend struct ClusterNetwork;
  ClusterModel() = default;
  std::shared_ptr<const struct ClusterNetwork> network_;
};

/// The network, or a slower and well-understood method to check it by.
enum class Engine : std::uint8_t { pfn, gibbs, vi, em, kmeans };

struct ClusterOptions {
  /// Leave empty to infer the number of clusters.
  std::optional<int> num_clusters = std::nullopt;
  Engine engine = Engine::pfn;
  std::uint64_t seed = 0;
  /// Leave empty to use every core. The answer does not depend on it.
  std::optional<int> threads = std::nullopt;
  /// Called now and then on the calling thread. What it throws ends the work and reaches the
  /// caller.
  std::function<void()> poll = {};
  EngineOptions reference = {};  ///< For every engine but `pfn`.

  /// Empty, or for each column its number of levels if it is a category, and else 0. A category's
  /// cells are codes from 0, in any order. Flags, grades and counts are numbers, and are
  /// recognised.
  std::vector<int> levels = {};
  /// Empty, or a relative weight for each row, as a survey's. The groups are looked for in the rows
  /// with a weight above 0, and their shares and shapes are fitted to the weights. Only for `pfn`.
  std::vector<double> weights = {};
  /// Empty, or for each row a label from 0, or -1 for none. Rows share a cluster if they share a
  /// label, and only then; other clusters may exist beside those. Only for `pfn`.
  std::vector<int> known = {};
};

struct Clustering : Assignment {
  int num_clusters = 0;  ///< The number of distinct labels.
  /// Entry k - 1 is P(k clusters | data). The network does not condition it on a given count, so it
  /// also says how plausible that count is. The last entry means that many or more. Unless a count
  /// is given, `num_clusters` is the most probable, except that `gaussian` counts empty components.
  std::vector<double> count_posterior;
  ClusterFit fit;
  Diagnostics warnings;                          ///< For example, data unlike the prior.
  std::optional<EngineDiagnostics> diagnostics;  ///< From every engine but `pfn`.
};

/// Groups the rows of `points`, where NaN marks a missing value. Any column may be irrelevant.
/// Throws InputError if the model cannot take the data.
[[nodiscard]] Clustering cluster(const ClusterModel& model, MatrixView points,
                                 const ClusterOptions& options = {});

}  // namespace posterity
