// Posterior draws of one cluster's Gaussian from rows with missing cells.
#pragma once

#include <Eigen/Cholesky>
#include <vector>

#include "base/context.h"
#include "base/eigen.h"
#include "posterity/mixture.h"
#include "posterity/random.h"

namespace posterity {

struct GaussianDraw {
  Eigen::VectorXd mean;
  Eigen::MatrixXd precision;
};

/// The distribution of a row's missing cells m given the others, o. With precision P and mean u,
/// it has precision P_mm and mean u_m - P_mm^-1 P_mo (x_o - u_o). Reuse one to save allocations.
class Conditional {
 public:
  /// `gaps` lists the missing cells, whose entries in `row` are ignored.
  void compute(const GaussianDraw& gaussian, const Eigen::VectorXd& row,
               const std::vector<Index>& gaps);

  [[nodiscard]] const Eigen::VectorXd& mean() const { return mean_; }
  [[nodiscard]] const Eigen::VectorXd& variances();
  [[nodiscard]] const Eigen::VectorXd& draw(Random& random);

 private:
  Eigen::LLT<Eigen::MatrixXd> factor_;
  Eigen::VectorXd offsets_;
  Eigen::VectorXd mean_;
  Eigen::VectorXd result_;
  Eigen::MatrixXd square_;
};

/// `count` draws by data augmentation, which alternates between the missing cells and the
/// parameters. `rows` is standardised, with NaN for a missing cell. The prior for d columns is
/// Sigma ~ inverse Wishart(d + 1 + s, r I) and mu ~ N(0, Sigma). s and r are sampled too, so that
/// correlations count only as far as the rows bear them out, even with fewer rows than columns.
[[nodiscard]] std::vector<GaussianDraw> draw_gaussians(RowMatrix rows, int count, Random random);

/// Fills in `summary` from `mean` on, with the conjugate posterior that is closest to the above.
void summarise_gaussian(RowMatrix rows, Random random, ClusterSummary& summary);

/// `count` draws from that posterior.
[[nodiscard]] std::vector<GaussianDraw> draw_gaussians(const ClusterSummary& summary, int count,
                                                       Random random);

}  // namespace posterity
