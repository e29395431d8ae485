#include "predict/networks/pfn/basis.h"

#include <gtest/gtest.h>

#include <Eigen/LU>
#include <map>

#include "kernels/every_target.h"
#include "kernels/floats.h"

namespace posterity {
namespace {

constexpr int inputs = 2;
constexpr int pairs = 13;

/// The layer's prior as a Gaussian process, noise included.
Eigen::MatrixXd covariance(std::map<std::string, Floats>& weights, const Floats& x) {
  const Index rows = std::ssize(x) / inputs;
  const double noise = BasisUnits::least_noise + std::exp(8.0 * weights["basis.noise"][0] - 6);
  Eigen::MatrixXd all = noise * Eigen::MatrixXd::Identity(rows, rows);
  const auto slope = [&](int d) { return std::exp(8.0 * weights["basis.slopes"][d] - 2); };
  for (Index a = 0; a < rows; ++a) {
    for (Index b = 0; b < rows; ++b) {
      for (int j = 0; j < pairs; ++j) {
        double phase = 0;
        for (int d = 0; d < inputs; ++d) {
          phase += 2.0 * weights["basis.frequencies"][d * pairs + j] *
                   (double{x[a * inputs + d]} - x[b * inputs + d]);
        }
        all(a, b) += std::exp(8.0 * weights["basis.amplitudes"][j]) / pairs * std::cos(phase);
      }
      all(a, b) += slope(0);
      for (int d = 0; d < inputs; ++d)
        all(a, b) += slope(d + 1) * x[a * inputs + d] * x[b * inputs + d];
    }
  }
  return all;
}

// There are 29 functions, so the form changes between 19 and 20 rows. Outputs are single precision.
TEST(BasisLayer, BothFormsEqualTheGaussianProcess) {
  Random random(1);
  std::map<std::string, Floats> weights;
  const BasisLayer layer(
      [&](const std::string& name, const std::vector<std::int64_t>& shape) {
        const Index count = shape[0] * (shape.size() == 2 ? shape[1] : 1);
        return (weights[name] = normal_floats(count, random, 0.2)).data();
      },
      inputs, 2 * pairs, true);
  for (const Index rows : {0, 1, 19, 20, 70}) {
    const Floats x = normal_floats((rows + 1) * inputs, random);
    const Floats y = normal_floats(rows, random, 0.1);
    const Eigen::MatrixXd all = covariance(weights, x);
    const Eigen::MatrixXd inverse = all.topLeftCorner(rows, rows).inverse();
    const Eigen::VectorXd solved =
        inverse * Eigen::Map<const Eigen::VectorXf>(y.data(), rows).cast<double>();
    const Eigen::VectorXd across = all.col(rows).head(rows);
    on_every_target([&](Random& /*unused*/) {
      const BasisFit fit = layer.fit(std::span(x).first(rows * inputs), y);
      EXPECT_EQ(fit.dual, rows < 20);
      for (Index i = 0; i < rows; ++i) {
        const float* known = &fit.known[i * basis_outputs];
        const double surprise = std::asinh(solved[i] / std::sqrt(inverse(i, i)));
        EXPECT_NEAR(known[basis_mean], y[i] - solved[i] / inverse(i, i), 1e-5);
        EXPECT_NEAR(known[basis_log_sd], -std::log(inverse(i, i)) / 2, 1e-5);
        EXPECT_NEAR(known[basis_surprise], surprise, 1e-5);
        EXPECT_NEAR(known[basis_square], surprise * surprise, 1e-5);
      }
      const Floats query = layer.describe(fit, std::span(x).last(inputs));
      EXPECT_NEAR(query[basis_mean], across.dot(solved), 1e-5);
      EXPECT_NEAR(query[basis_log_sd], std::log(all(rows, rows) - across.dot(inverse * across)) / 2,
                  1e-5);
    });
  }
}

}  // namespace
}  // namespace posterity
