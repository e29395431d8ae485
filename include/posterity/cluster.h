// Clustering: how many groups a table has, and which row is in which.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/engines.h"
#include "posterity/errors.h"
#include "posterity/matrix.h"

namespace posterity {

struct ClusterNetwork;
struct FittedMixture;

/// What a model was trained for.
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

  explicit ClusterModel(std::shared_ptr<const ClusterNetwork> body) : body_(std::move(body)) {}
  [[nodiscard]] const ClusterNetwork& body() const { return *body_; }

 private:
  std::shared_ptr<const ClusterNetwork> body_;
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
};

/// The cluster of each row, in input order.
struct Assignment {
  std::vector<int> labels;  ///< From 0; the cluster that was largest in the fit comes first.
  Matrix responsibilities;  ///< Rows by clusters; each row sums to one and peaks at its label.
  std::vector<std::uint8_t> outliers;  ///< 1 where a row lies far from every cluster.
};

/// The clusters that a fit found, kept to label other rows. Copies are cheap.
class ClusterFit {
 public:
  ClusterFit() = default;
  explicit ClusterFit(std::shared_ptr<const FittedMixture> body) : body_(std::move(body)) {}

  [[nodiscard]] int num_clusters() const;
  [[nodiscard]] int num_columns() const;

  /// Labels rows that have the fit's columns, in the same order and units. Missing cells are
  /// treated as the fit treated its own.
  [[nodiscard]] Assignment assign(MatrixView points, std::optional<int> threads = std::nullopt,
                                  const std::function<void()>& poll = {}) const;

  /// JSON text with a format version, which `from_json` reads back exactly.
  [[nodiscard]] std::string to_json() const;
  /// Throws InputError if `text` is not a whole fit of this or an earlier format version.
  [[nodiscard]] static ClusterFit from_json(std::string_view text);

 private:
  std::shared_ptr<const FittedMixture> body_;
};

struct Clustering : Assignment {
  int num_clusters = 0;  ///< The number of distinct labels.
  /// Entry k - 1 is P(k clusters | data). The network does not condition it on a given count, so it
  /// also says how plausible that count is. The `gaussian` model counts empty components too.
  std::vector<double> count_posterior;
  ClusterFit fit;
  Diagnostics warnings;                          ///< For example, data unlike the prior.
  std::optional<EngineDiagnostics> diagnostics;  ///< From every engine but `pfn`.
};

/// Groups the rows of `points`, where NaN marks a missing value.
/// Throws InputError if the model cannot take the data.
[[nodiscard]] Clustering cluster(const ClusterModel& model, MatrixView points,
                                 const ClusterOptions& options = {});

}  // namespace posterity
