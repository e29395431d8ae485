#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "base/eigen.h"
#include "base/option_checks.h"
#include "cluster/priors/training_tables.h"
#include "posterity/priors.h"

namespace posterity {

MixtureDraw sample(const GaussianPrior& prior, Index rows, Index columns, Random& random) {
  check_draw_size(prior.max_clusters, rows, columns);
  require_range("alpha", prior.alpha, 0.01, 1e12);
  require_range("beta", prior.beta, 1e-12, 1e12);
  const int count = 1 + static_cast<int>(random.below(prior.max_clusters));
  std::vector<double> weights(count);
  std::vector<Eigen::MatrixXd> roots(count, Eigen::MatrixXd(columns, columns));
  std::vector<Eigen::VectorXd> offsets(count, Eigen::VectorXd(columns));
  for (int c = 0; c < count; ++c) {
    weights[c] = random.gamma(prior.alpha);
    // For a square G of standard normals, G'G is Wishart(d, I), so G^-1 is a root of Sigma.
    for (double& value : roots[c].reshaped()) value = random.normal();
    roots[c] = roots[c].inverse().eval();
    for (double& value : offsets[c]) value = random.normal() / std::sqrt(prior.beta);
  }

  MixtureDraw draw{Matrix(rows, columns), std::vector<int>(rows), std::vector<bool>(rows), count};
  Eigen::VectorXd white(columns);
  for (Index i = 0; i < rows; ++i) {
    const int c = draw.labels[i] = static_cast<int>(random.categorical(weights));
    for (Index j = 0; j < columns; ++j) white[j] = offsets[c][j] + random.normal();
    for (Index j = 0; j < columns; ++j) draw.points(i, j) = roots[c].row(j).dot(white);
  }
  return draw;
}

void blank_cells(Matrix& points, double share, Random& random) {
  for (Index i = 0; i < points.rows(); ++i) {
    const std::span<double> row = points.row(i);
    const Index spared = random.below(points.cols());
    const double spared_value = row[spared];
    for (double& value : row) {
      if (random.chance(share)) value = NAN;
    }
    if (std::ranges::all_of(row, [](double x) { return std::isnan(x); }))
      row[spared] = spared_value;
  }
}

}  // namespace posterity
