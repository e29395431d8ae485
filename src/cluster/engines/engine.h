// What a reference engine hands back to `cluster`, which orders the labels and builds the fit.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/cluster.h"

namespace posterity {

/// One cluster as a Gaussian in the table's own units.
struct GaussianCluster {
  double weight = 0;
  std::vector<double> mean;
  Matrix covariance;  ///< Positive definite.
};

struct EngineAnswer {
  Matrix responsibilities;                ///< Rows by clusters, in any order of clusters.
  std::vector<GaussianCluster> clusters;  ///< In that order. They label new rows and flag outliers.
  std::vector<double> count_posterior;
  std::vector<std::string> warnings;
  EngineDiagnostics diagnostics;
};

constexpr int max_engine_clusters = 200;

/// As `--engine` spells it.
[[nodiscard]] std::string_view engine_name(Engine engine);

/// Throws InputError for an option that is out of range, or that would have no effect: the network
/// takes none of `options.reference`.
void check_engine_options(const ClusterOptions& options);

/// Runs `options.engine`, which is not `pfn`, on cells that are finite or NaN. `network_labels` is
/// the start if the options ask for the network's. Throws InputError if the engine cannot take the
/// options or the table.
[[nodiscard]] EngineAnswer run_engine(MatrixView points, const ClusterOptions& options,
                                      std::span<const int> network_labels = {});

}  // namespace posterity
