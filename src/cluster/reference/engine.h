// What a reference engine or the row network hands back to `cluster`, which orders the labels and
// builds the fit.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mixture/levels.h"
#include "posterity/cluster.h"

namespace posterity {

/// One cluster as a Gaussian in the table's own units.
struct GaussianCluster {
  double weight = 0;
  std::vector<double> mean;
  Matrix covariance;                ///< Positive definite over the answer's `columns`.
  std::vector<double> levels = {};  ///< The probability of each level of its `discrete` columns.
};

struct EngineAnswer {
  Matrix responsibilities;                ///< Rows by clusters, in any order of clusters.
  std::vector<GaussianCluster> clusters;  ///< In that order. They label new rows and flag outliers.
  /// Those that the clusters describe. In the rest, their means and covariances say nothing.
  std::vector<Index> columns;
  std::vector<LevelMap> discrete;
  std::vector<double> fill;  ///< For each of the table's columns, if missing cells were filled in.
  std::vector<double> count_posterior;
  Diagnostics warnings;
  EngineDiagnostics diagnostics;
};

constexpr int max_engine_clusters = 200;

/// Throws InputError if the square of a column's `spread` could leave the range of a double.
void check_spread(Index column, double low, double high, double spread);

/// Whether the engine has a likelihood for discrete columns. The others take flags and grades for
/// numbers, and no category.
[[nodiscard]] bool engine_reads_levels(const ClusterOptions& options);

/// As `--engine` spells it.
[[nodiscard]] std::string_view engine_name(Engine engine);

/// Throws InputError for an option that is out of range, or that would have no effect: the network
/// takes none of `options.reference`.
void check_engine_options(const ClusterOptions& options);

/// Runs `options.engine`, which is not `pfn`, on cells that are finite or NaN, with a row for each
/// cluster asked for. `network_labels` is the start if the options ask for the network's. Throws
/// InputError if the engine cannot take the options or the table.
[[nodiscard]] EngineAnswer run_engine(MatrixView points, const ClusterOptions& options,
                                      std::span<const int> network_labels = {});

}  // namespace posterity
