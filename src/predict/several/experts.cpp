#include "predict/several/experts.h"

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "kernels/truncated.h"
#include "mixture/factors.h"

namespace posterity {
namespace {

constexpr Index most_experts = 64;
constexpr int expert_iterations = 30;
/// Sums of monomials in single precision cannot show a smaller variance.
constexpr double least_expert_variance = 3e-5;

struct Gaussian {
  double weight = 0;
  Eigen::VectorXd mean;
  Eigen::MatrixXd covariance;

  /// Row c takes u = (1, point) to the standard residual of coordinate c on those before it.
  [[nodiscard]] Eigen::MatrixXd whitener() const {
    const Index size = mean.size();
    Eigen::MatrixXd rows(size, size + 1);
    const Eigen::MatrixXd inverse = inverse_root(covariance);
    rows << -(inverse * mean), inverse;
    return rows;
  }
};

/// Writes ln(weight x density of the first `coordinates`), less a constant, in the monomials.
void write_gate(const Gaussian& part, const Eigen::MatrixXd& whitener, Index coordinates,
                float* gate) {
  double constant = std::log(part.weight);
  for (Index c = 0; c < coordinates; ++c) constant += std::log(whitener(c, c + 1));
  for (Index a = 0, at = 0; a <= coordinates; ++a) {
    for (Index b = 0; b <= a; ++b, ++at) {
      const double sum = whitener.col(a).head(coordinates).dot(whitener.col(b).head(coordinates));
      gate[at] = static_cast<float>((a == 0 ? constant : 0) - (a == b ? sum / 2 : sum));
    }
  }
}

Experts experts_of(std::span<const Gaussian> parts, Index coordinate) {
  const Index count = std::ssize(parts);
  Panel all(3 * count, monomial_count(coordinate));
  for (Index m = 0; m < count; ++m) {
    const Eigen::MatrixXd whitener = parts[m].whitener();
    write_gate(parts[m], whitener, coordinate, all[m]);
    const double precision = whitener(coordinate, coordinate + 1);
    for (Index a = 0; a <= coordinate; ++a)
      all[count + m][a * (a + 1) / 2] = static_cast<float>(-whitener(coordinate, a) / precision);
    all[2 * count + m][0] = static_cast<float>(-std::log(precision));
  }
  return {std::move(all)};
}

/// From a component's weighted sums of the monomials. It also gets half a row's worth of
/// `prior`, so that no component closes in on a few points.
Gaussian gaussian_of(const float* sums, const Eigen::MatrixXd& prior) {
  constexpr double prior_rows = 0.5;
  const Index size = prior.rows();
  const double rows = sums[0] + 1e-6;
  Gaussian part{rows, Eigen::VectorXd(size), Eigen::MatrixXd(size, size)};
  for (Index a = 0, at = 1; a < size; ++a) {
    part.mean[a] = sums[at++] / rows;
    for (Index b = 0; b <= a; ++b)
      part.covariance(a, b) = part.covariance(b, a) =
          sums[at++] - rows * part.mean[a] * part.mean[b];
  }
  part.covariance = (part.covariance + prior_rows * prior) / (rows + prior_rows);
  part.covariance.diagonal().array() += least_expert_variance * (1 + part.mean.squaredNorm() / 4);
  return part;
}

/// Two halves of each component, a little apart in a random direction.
std::vector<Gaussian> split_in_two(std::span<const Gaussian> parts, Random& random) {
  std::vector<Gaussian> halves;
  for (const Gaussian& part : parts) {
    Eigen::VectorXd direction(part.mean.size());
    for (double& x : direction) x = random.normal();
    // This leans to the long axes, and has a Mahalanobis length of 0.7.
    Eigen::VectorXd shift = part.covariance * direction;
    shift *= 0.7 / std::sqrt(shift.dot(direction));
    const Eigen::MatrixXd covariance = part.covariance - shift * shift.transpose();
    halves.push_back({part.weight / 2, part.mean - shift, covariance});
    halves.push_back({part.weight / 2, part.mean + shift, covariance});
  }
  return halves;
}

}  // namespace

Panel monomials(const Panel& points, Index coordinates) {
  Panel all(monomial_count(coordinates), points.cols());
  std::fill_n(all[0], all.cols(), 1.0F);
  for (Index a = 0, at = 1; a < coordinates; ++a) {
    std::copy_n(points[a], all.cols(), all[at++]);
    for (Index b = 0; b <= a; ++b)
      std::transform(points[a], points[a] + all.cols(), points[b], all[at++], std::multiplies());
  }
  return all;
}

Index mixture_sizes(Index rows, Index coordinates) {
  // A component needs a row for each number that describes it.
  const Index most = std::min<Index>(most_experts, rows / monomial_count(coordinates));
  Index sizes = 0;
  while ((2 << sizes) <= most) ++sizes;
  return sizes;
}

std::vector<std::vector<Experts>> fit_experts(const Panel& points, std::span<const double> weights,
                                              Index first, Index sizes, Random random) {
  const Index size = points.rows();
  std::vector<std::vector<Experts>> experts(size - first);
  if (sizes == 0) return experts;
  const Panel by_columns = monomials(points, size);
  const Panel by_rows = by_columns.transposed();
  Panel shares(1, points.cols());
  std::copy_n(weights.begin(), points.cols(), shares[0]);
  const Eigen::MatrixXd identity = Eigen::MatrixXd::Identity(size, size);
  std::vector<Gaussian> parts{gaussian_of(product(shares, by_rows)[0], identity)};
  for (Index level = 0; level < sizes; ++level) {
    parts = split_in_two(parts, random);
    for (int iteration = 0; iteration < expert_iterations; ++iteration) {
      Context::poll();
      Panel gates(std::ssize(parts), by_columns.rows());
      double log_variance = 0;
      double rows = 0;
      for (Index m = 0; m < gates.rows(); ++m) {
        const Eigen::MatrixXd whitener = parts[m].whitener();
        write_gate(parts[m], whitener, size, gates[m]);
        rows += parts[m].weight;
        for (Index c = 0; c < size; ++c)
          log_variance -= 2 * parts[m].weight * std::log(whitener(c, c + 1));
      }
      Panel responsibilities = product(gates, by_columns);
      to_responsibilities(shares, responsibilities);
      const Panel sums = product(responsibilities, by_rows);
      // The prior is round, with the components' typical volume.
      const Eigen::MatrixXd prior =
          std::exp(log_variance / rows / static_cast<double>(size)) * identity;
      for (Index m = 0; m < gates.rows(); ++m) parts[m] = gaussian_of(sums[m], prior);
    }
    for (Index c = first; c < size; ++c) experts[c - first].push_back(experts_of(parts, c));
  }
  return experts;
}

}  // namespace posterity
