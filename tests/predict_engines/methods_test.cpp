// The optimiser, the sampler and SVI, on targets whose answers are known.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numbers>

#include "metrics/convergence.h"
#include "predict/reference/inference.h"

namespace posterity::inference {
namespace {

using Density = std::function<double(const Vector&, Vector&)>;

class Given final : public Target {
 public:
  Given(Index size, Density density) : size_(size), density_(std::move(density)) {}

  [[nodiscard]] std::unique_ptr<Target> clone() const override {
    return std::make_unique<Given>(*this);
  }
  double evaluate(const Vector& position, Vector& gradient) override {
    return density_(position, gradient);
  }
  Vector draw_from_prior(Random& random) const override {
    Vector position(size_);
    for (double& x : position) x = 2 * random.normal();
    return position;
  }

 private:
  Index size_;
  Density density_;
};

// Means 1 and -2, standard deviations 1 and `sd`, and correlation 0.8.
Given correlated_normal(double sd) {
  return {2, [sd](const Vector& x, Vector& gradient) {
            const double a = x[0] - 1;
            const double b = (x[1] + 2) / sd;
            gradient << -(a - 0.8 * b) / 0.36, -(b - 0.8 * a) / 0.36 / sd;
            return -(a * a - 1.6 * a * b + b * b) / 0.72 - std::log(1.2 * std::numbers::pi * sd);
          }};
}

// At four standard errors, a correct sampler fails about one seed in 15,000.
void expect_mean(const Fit& fit, const std::function<double(std::span<const double>)>& f,
                 double expected) {
  Matrix values(4, fit.draws.rows() / 4);
  for (Index i = 0; i < fit.draws.rows(); ++i) values.data()[i] = f(fit.draws.row(i));
  const TraceSummary summary = summarize(values);
  EXPECT_NEAR(summary.mean, expected, 4 * summary.standard_error);
}

Fit sample_nuts(const Target& target, int draws) {
  return run_nuts(target, {.draws = draws}, Random(1));
}

TEST(Nuts, SamplesACorrelatedNormalWhoseScalesDifferTenThousandfold) {
  const Fit fit = sample_nuts(correlated_normal(1e4), 10'000);
  expect_mean(fit, [](auto x) { return x[0]; }, 1);
  expect_mean(fit, [](auto x) { return x[1]; }, -2);
  expect_mean(fit, [](auto x) { return std::pow(x[0] - 1, 2); }, 1);
  expect_mean(fit, [](auto x) { return std::pow((x[1] + 2) / 1e4, 2); }, 1);
  expect_mean(fit, [](auto x) { return (x[0] - 1) * (x[1] + 2) / 1e4; }, 0.8);
  EXPECT_TRUE(fit.diagnostics.converged);
  EXPECT_EQ(fit.diagnostics.divergences, 0);
  // Without its mass matrix, the longest trajectory would cross a tenth of the wide scale.
  EXPECT_GT(fit.diagnostics.effective_draws, 5000);
}

TEST(Nuts, SamplesASkewedDensity) {
  const Given log_of_gamma(3, [](const Vector& x, Vector& gradient) {
    gradient = 2 - x.array().exp();
    return (2 * x.array() - x.array().exp()).sum();
  });
  const Fit fit = sample_nuts(log_of_gamma, 20'000);
  expect_mean(fit, [](auto x) { return x[0]; }, 1 - std::numbers::egamma);
  expect_mean(fit, [](auto x) { return std::exp(x[1]); }, 2);
  expect_mean(fit, [](auto x) { return std::exp(2 * x[2]); }, 6);
  expect_mean(
      fit, [](auto x) { return x[0] < -1 ? 1 : 0; },
      1 - (1 + std::exp(-1)) * std::exp(-std::exp(-1)));
}

TEST(Nuts, CountsDivergencesAtAWallAndStillSamplesCorrectly) {
  const Given half_normal(1, [](const Vector& x, Vector& gradient) {
    gradient = -x;
    return x[0] > 0 ? -x[0] * x[0] / 2 : std::nan("");
  });
  const Fit fit = sample_nuts(half_normal, 5000);
  expect_mean(fit, [](auto x) { return x[0]; }, std::sqrt(2 / std::numbers::pi));
  EXPECT_GT(fit.diagnostics.divergences, 1000);
}

TEST(Nuts, ReportsChainsThatKeepToSeparateModes) {
  const Given wells(8, [](const Vector& x, Vector& gradient) {
    gradient = -400 * x.array() * (x.array().square() - 1);
    return -100 * (x.array().square() - 1).square().sum();
  });
  const Fit fit = sample_nuts(wells, 200);
  EXPECT_FALSE(fit.diagnostics.converged);
  EXPECT_GT(fit.diagnostics.r_hat, 2);
  EXPECT_LT(fit.diagnostics.effective_draws, 20);
}

// The best independent normals have the target's means and its conditional standard deviations,
// and their bound lies -ln(1 - 0.8^2) / 2 below the log evidence of 0.
TEST(Svi, FindsTheBestIndependentNormalsForACorrelatedOne) {
  Given target = correlated_normal(3);
  const Fit fit = run_svi(target, {.steps = 100'000, .draws = 40'000}, Random(2));
  const Eigen::Matrix2Xd draws = Eigen::Matrix2Xd::Map(fit.draws.data(), 2, 40'000);
  for (const int k : {0, 1}) {
    const double sd = k == 0 ? 0.6 : 1.8;
    const double mean = draws.row(k).mean();
    EXPECT_NEAR(mean, k == 0 ? 1 : -2, 0.1 * sd);
    EXPECT_NEAR(std::sqrt((draws.row(k).array() - mean).square().mean()), sd, 0.05 * sd);
  }
  // Each of the 200 terms of the estimate has a standard deviation of 0.8.
  EXPECT_NEAR(*fit.diagnostics.objective, std::log(0.36) / 2, 4 * 0.8 / std::sqrt(200));
  EXPECT_TRUE(fit.diagnostics.converged);
  EXPECT_FALSE(run_svi(target, {.steps = 10}, Random(2)).diagnostics.converged);
}

TEST(Maximise, FollowsRosenbrocksValleyToItsEnd) {
  Given valley(2, [](const Vector& x, Vector& gradient) {
    const double off = x[1] - x[0] * x[0];
    gradient << 2 * (1 - x[0]) + 400 * x[0] * off, -200 * off;
    return -std::pow(1 - x[0], 2) - 100 * off * off;
  });
  const Fit fit = maximise(valley, Eigen::Vector2d(-1.2, 1), 100);
  EXPECT_TRUE(fit.diagnostics.converged);
  EXPECT_NEAR(fit.draws(0, 0), 1, 1e-5);
  EXPECT_NEAR(fit.draws(0, 1), 1, 1e-5);
  EXPECT_FALSE(maximise(valley, Eigen::Vector2d(-1.2, 1), 3).diagnostics.converged);
}

}  // namespace
}  // namespace posterity::inference
