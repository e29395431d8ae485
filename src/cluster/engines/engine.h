// What a reference engine hands back to `cluster`, which orders the labels and builds the fit.
#pragma once

#include <string>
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

}  // namespace posterity
