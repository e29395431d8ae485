// Options and diagnostics of the reference engines, by which the network can be checked.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// How `em` compares cluster counts. The silhouette cannot choose one cluster.
enum class Criterion : std::uint8_t { bic, aic, silhouette };

/// What replaces a missing cell before the fit: a summary of its column.
enum class Fill : std::uint8_t { mean, median };

/// Each field names the engines that read it. To set one for another engine is an InputError.
struct EngineOptions {
  /// All: the counts 1 to this are considered, 10 by default.
  std::optional<int> max_clusters = std::nullopt;
  /// All: fill missing cells in first. Without it `gibbs` and `em` integrate them out, and `vi` and
  /// `kmeans` refuse them.
  std::optional<Fill> fill = std::nullopt;
  /// All: one label from 0 for each row, to start from. Except in `gibbs` it fixes the count.
  std::vector<int> start_labels = {};
  /// All: start from the network's answer.
  bool start_from_network = false;

  /// gibbs, vi: use the Cluster-PFN paper's prior in the table's own units, Sigma ~ inverse
  /// Wishart(d, I) and mu ~ N(0, Sigma / beta). Without it the prior is scaled to the data.
  std::optional<double> beta = std::nullopt;

  /// vi, em, kmeans: k-means++ starts for each count, of which the best fit is kept; 10 by default.
  std::optional<int> restarts = std::nullopt;
  /// vi, em, kmeans: the most iterations of one fit, 100 by default (300 for `kmeans`).
  std::optional<int> max_iterations = std::nullopt;
  /// vi, em: stop when an iteration gains less than this, 1e-3 by default. As in scikit-learn, `em`
  /// measures the log likelihood per row, and `vi` the whole lower bound.
  std::optional<double> tolerance = std::nullopt;
  /// em: BIC by default.
  std::optional<Criterion> criterion = std::nullopt;

  /// gibbs: independent chains, 4 by default.
  std::optional<int> chains = std::nullopt;
  /// gibbs: passes over the rows that each chain records, 200 by default. Half as many come first
  /// as warm-up.
  std::optional<int> sweeps = std::nullopt;
  /// gibbs: use a Dirichlet process with this concentration, so that the count has no bound.
  std::optional<double> dirichlet_process = std::nullopt;
  /// gibbs: report how often each pair of rows shares a cluster.
  bool co_clustering = false;
};

/// What the chains of `gibbs` say about themselves, and about pairs of rows.
struct ChainDiagnostics {
  int chains = 0;
  /// Split R-hat, the larger of the count's and the log posterior's. It is 1 when the chains agree.
  double r_hat = 0;
  /// Independent draws that the chains are worth, the smaller for those two quantities.
  double effective_draws = 0;
  double split_merge_acceptance = 0;
  /// The Monte Carlo standard error of each entry of `count_posterior`.
  std::vector<double> count_standard_error;
  /// The rows that `co_clustering` covers, ascending: all, or 2,000 at random from a longer table.
  std::vector<Index> co_clustering_rows;
  /// Entry (a, b) is the probability that the a-th and b-th of those rows share a cluster.
  Matrix co_clustering;
};

/// How a reference engine's run went.
struct EngineDiagnostics {
  /// The chosen fit stopped by itself, or the chains have an R-hat under 1.1.
  bool converged = false;
  int iterations = 0;  ///< Of the chosen fit, or the sweeps that each chain recorded.
  /// Of the chosen fit: its lower bound (`vi`), log likelihood (`em`), sum of squares (`kmeans`, in
  /// standardised units), or the log joint density of the best partition drawn (`gibbs`).
  double objective = 0;
  /// Entry k - 1 is the figure by which k was judged, or NaN where it was not: the lower bound
  /// minus ln k!, the BIC, the AIC or the silhouette. Empty for `gibbs`.
  std::vector<double> count_scores;
  std::optional<ChainDiagnostics> sampler;  ///< Only from `gibbs`.
};

}  // namespace posterity
