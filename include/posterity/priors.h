// The priors over clustered tables that the shipped models learned from.
#pragma once

#include <cstdint>
#include <vector>

#include "posterity/matrix.h"
#include "posterity/random.h"

namespace posterity {

/// One table drawn from a prior, with the truth behind it.
struct MixtureDraw {
  Matrix points;
  std::vector<int> labels;       ///< The component of each row, from 0.
  std::vector<bool> strays;      ///< True for a row that was thrown far from its component.
  int num_components = 0;        ///< Components that drew no row count too.
  std::vector<int> levels = {};  ///< As `ClusterOptions` takes them.
};

/// The finite Gaussian mixture of the Cluster-PFN paper, for d columns:
/// k ~ U(1, max_clusters), weights ~ Dirichlet(alpha), Sigma ~ inverse Wishart(d, I) and
/// mu ~ N(0, Sigma / beta). The paper's Easy prior has beta = 0.01, and its Hard prior 0.1.
struct GaussianPrior {
  int max_clusters = 10;
  double alpha = 1;
  double beta = 0.01;
};

/// This and its overload throw InputError for a size or a setting that is out of range.
[[nodiscard]] MixtureDraw sample(const GaussianPrior& prior, Index rows, Index columns,
                                 Random& random);

enum class ColumnKinds : std::uint8_t { numbers, flags, grades, counts, categories, mixed };

/// Groups as measured data shows them: related covariances, skew, heavy tails, bends, flat and
/// curved shapes, weak subgroups, common factors, warped, censored, rounded, derived and irrelevant
/// columns, and outliers. Few clusters are likelier than many, and each has at least three rows
/// if the table has. Discrete columns depend on one another within a group, by latent traits, by
/// questions that are asked twice and by questions that are skipped, which leaves cells missing.
struct GeneralPrior {
  int max_clusters = 20;
  ColumnKinds kinds = ColumnKinds::numbers;
};

[[nodiscard]] MixtureDraw sample(const GeneralPrior& prior, Index rows, Index columns,
                                 Random& random);

/// Sets each cell to NaN with probability `share`, but leaves every row at least one value.
void blank_cells(Matrix& points, double share, Random& random);

}  // namespace posterity
