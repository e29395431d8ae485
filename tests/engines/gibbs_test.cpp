// The sampler against sums over every partition of a few rows in two columns. The exact answers
// use the textbook formulas, and none of the engine's code.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "cluster/reference/chain.h"
#include "cluster/reference/engine.h"
#include "metrics/convergence.h"

namespace posterity {
namespace {

constexpr double beta = 0.3;
constexpr int max_clusters = 4;
// At 4.5 standard errors, a correct sampler fails one comparison in 150,000.
constexpr double standard_errors = 4.5;

Matrix seven_rows() {
  const std::array cells = {-2.1, 0.3, -1.6, 0.9, -2.8, -0.4, 0.2,
                            0.1,  2.4, 1.9,  3.0, 2.2,  1.1,  -2.6};
  return Matrix(MatrixView(cells.data(), 7, 2));
}

// ln p(the rows with this label) under Sigma ~ inverse Wishart(2, I), mu ~ N(0, Sigma / beta).
double log_evidence(const Matrix& points, const std::vector<int>& labels, int label) {
  double n = 0;
  double x = 0;
  double y = 0;
  double xx = 1;
  double xy = 0;
  double yy = 1;
  for (Index i = 0; i < points.rows(); ++i) {
    if (labels[i] != label) continue;
    ++n;
    x += points(i, 0);
    y += points(i, 1);
    xx += points(i, 0) * points(i, 0);
    xy += points(i, 0) * points(i, 1);
    yy += points(i, 1) * points(i, 1);
  }
  const double weight = beta + n;
  const double determinant =
      (xx - x * x / weight) * (yy - y * y / weight) - std::pow(xy - x * y / weight, 2);
  return -n * std::log(std::numbers::pi) + std::log(beta / weight) -
         (2 + n) / 2 * std::log(determinant) + std::lgamma(1 + n / 2) + std::lgamma(0.5 + n / 2) -
         std::lgamma(0.5);
}

// The same, with one missing cell integrated out by the midpoint rule after x = 3 tan(angle).
double evidence(Matrix points, const std::vector<int>& labels, int label) {
  for (Index i = 0; i < points.rows(); ++i) {
    for (double& cell : points.row(i)) {
      if (labels[i] != label || !std::isnan(cell)) continue;
      constexpr int steps = 400;
      double sum = 0;
      for (int step = 0; step < steps; ++step) {
        const double angle = std::numbers::pi * ((step + 0.5) / steps - 0.5);
        cell = 3 * std::tan(angle);
        sum += std::exp(log_evidence(points, labels, label)) * 3 / std::pow(std::cos(angle), 2);
      }
      return sum * std::numbers::pi / steps;
    }
  }
  return std::exp(log_evidence(points, labels, label));
}

// Steps through the labelings in which each label first appears after all smaller ones.
bool next_partition(std::vector<int>& labels) {
  for (auto last = labels.end() - 1; last != labels.begin(); --last) {
    if (*last <= *std::max_element(labels.begin(), last)) {
      ++*last;
      return true;
    }
    *last = 0;
  }
  return false;
}

struct Exact {
  std::vector<double> components = std::vector<double>(10);  // Entry k - 1; empty ones count.
  std::vector<double> groups = std::vector<double>(10);
  Matrix together;
};

Exact enumerate_partitions(const Matrix& points, std::optional<double> concentration = {}) {
  const auto n = static_cast<int>(points.rows());
  Exact exact{.together = Matrix(n, n)};
  double total = 0;
  std::vector<int> labels(n);
  do {
    const int t = std::ranges::max(labels) + 1;
    double factors = 1;
    for (int c = 0; c < t; ++c) {
      const auto size = static_cast<double>(std::ranges::count(labels, c));
      factors *= evidence(points, labels, c) *
                 (concentration ? *concentration * std::tgamma(size) : std::tgamma(size + 1));
    }
    double weight = concentration ? factors : 0;
    for (int k = t; k <= max_clusters && !concentration; ++k) {
      // The ways to name the groups, times the Dirichlet-multinomial's constant.
      const double term = factors * std::tgamma(k + 1) / std::tgamma(k - t + 1) * std::tgamma(k) /
                          std::tgamma(k + n);
      exact.components[k - 1] += term;
      weight += term;
    }
    exact.groups[t - 1] += weight;
    for (int a = 0; a < n; ++a) {
      for (int b = 0; b < n; ++b) exact.together(a, b) += labels[a] == labels[b] ? weight : 0;
    }
    total += weight;
  } while (next_partition(labels));
  for (double& p : exact.components) p /= total;
  for (double& p : exact.groups) p /= total;
  for (double& p : std::span(exact.together.data(), n * n)) p /= total;
  return exact;
}

void expect_agreement(const Matrix& points, std::optional<double> concentration = {}) {
  ClusterOptions options{.engine = Engine::gibbs,
                         .reference = {.beta = beta,
                                       .sweeps = 10'000,
                                       .dirichlet_process = concentration,
                                       .co_clustering = true}};
  if (!concentration) options.reference.max_clusters = max_clusters;
  const EngineAnswer answer = run_engine(points, options);
  ASSERT_TRUE(answer.diagnostics.sampler);
  const ChainDiagnostics chains = answer.diagnostics.sampler.value_or(ChainDiagnostics());
  EXPECT_LT(chains.r_hat, 1.01);
  EXPECT_GT(chains.effective_draws, 2000);

  const Exact exact = enumerate_partitions(points, concentration);
  const std::vector<double>& counts = concentration ? exact.groups : exact.components;
  for (Index k = 0; k < std::ssize(answer.count_posterior); ++k) {
    // The floor is for counts that are too rare to have been drawn often.
    EXPECT_NEAR(answer.count_posterior[k], counts[k],
                standard_errors * chains.count_standard_error[k] + 2e-4)
        << "k = " << k + 1;
  }
  for (Index a = 0; a < points.rows(); ++a) {
    for (Index b = 0; b < points.rows(); ++b) {
      // A frequency's standard deviation is 1/2 at most.
      EXPECT_NEAR(chains.co_clustering(a, b), exact.together(a, b),
                  standard_errors * 0.5 / std::sqrt(chains.effective_draws));
    }
  }
}

TEST(Gibbs, AgreesWithEnumerationForTheFiniteMixture) { expect_agreement(seven_rows()); }

TEST(Gibbs, AgreesWithEnumerationForTheDirichletProcess) { expect_agreement(seven_rows(), 1.7); }

TEST(Gibbs, AgreesWithEnumerationWhenACellIsMissing) {
  for (const Index column : {0, 1}) {
    Matrix points = seven_rows();
    points(4, column) = NAN;
    expect_agreement(points);
  }
}

// In a whole sweep, a correct move could hide the other's error.
TEST(Gibbs, EachMoveAloneKeepsThePosterior) {
  const Matrix points = seven_rows();
  const Exact exact = enumerate_partitions(points);
  engines::NormalWishart prior{engines::Moments(2), 2};
  prior.moments.weight = beta;
  prior.moments.scatter(0, 0) = prior.moments.scatter(1, 1) = 1;
  const engines::CollapsedModel model(prior, points.rows(), max_clusters, std::nullopt);
  for (const auto move : {&engines::Chain::reassign_rows, &engines::Chain::split_or_merge}) {
    engines::Chain chain(model, points, std::vector<int>(points.rows()), Random(3));
    Matrix has_count(max_clusters, 200'000);
    for (Index draw = 0; draw < has_count.cols(); ++draw) {
      (chain.*move)();
      has_count(chain.count() - 1, draw) = 1;
    }
    for (int t = 0; t < max_clusters; ++t) {
      const auto seen = summarize({has_count.row(t).data(), 1, has_count.cols()});
      EXPECT_LT(seen.standard_error, 0.01);
      EXPECT_NEAR(seen.mean, exact.groups[t], standard_errors * seen.standard_error);
    }
  }
}

// Two categories with even shares, whose alpha is 1.5 and 1.75, and one cell missing.
TEST(Gibbs, AgreesWithEnumerationOnCategories) {
  const std::vector<double> cells{0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 1, 2, NAN, NAN};
  const MatrixView points(cells.data(), 7, 2);
  std::vector<double> exact(max_clusters);
  std::vector<int> labels(7);
  do {
    const int t = std::ranges::max(labels) + 1;
    double weight = 0;
    for (int k = t; k <= max_clusters; ++k) {
      weight += std::tgamma(k + 1) / std::tgamma(k - t + 1) * std::tgamma(k) / std::tgamma(k + 7);
    }
    for (int c = 0; c < t; ++c) {
      weight *= std::tgamma(std::ranges::count(labels, c) + 1);
      for (const int levels : {2, 3}) {
        const double alpha = 1 + levels / 4.0;
        std::array<double, 3> drawn{};
        double ratio = 1;
        for (int i = 0, total = 0; i < 6; ++i) {
          if (labels[i] != c) continue;
          ratio *= (alpha + levels * drawn[static_cast<int>(points(i, levels - 2))]++) /
                   (alpha + total++);
        }
        weight *= (1 + ratio) / 2;
      }
    }
    if (t <= max_clusters) exact[t - 1] += weight;
  } while (next_partition(labels));

  const EngineAnswer answer =
      run_engine(points, {.engine = Engine::gibbs,
                          .reference = {.max_clusters = max_clusters, .sweeps = 5000},
                          .levels = {2, 3}});
  const ChainDiagnostics chains = answer.diagnostics.sampler.value_or(ChainDiagnostics());
  for (int k = 0; k < max_clusters; ++k) {
    EXPECT_NEAR(answer.count_posterior.at(k), exact[k] / std::reduce(exact.begin(), exact.end()),
                standard_errors * chains.count_standard_error.at(k));
  }
}

TEST(Gibbs, ResponsibilitiesAreThePredictiveOddsOfARowBetweenTwoTightGroups) {
  Random random(4);
  Matrix points(81, 2);
  std::vector<int> labels(81);
  for (Index i = 0; i < 80; ++i) {
    labels[i] = i < 50 ? 0 : 1;
    points(i, 0) = (i < 50 ? -3 : 3) + 0.1 * random.normal();
    points(i, 1) = 0.1 * random.normal();
  }
  const auto log_joint = [&](int label) {
    labels[80] = label;
    return log_evidence(points, labels, 0) + log_evidence(points, labels, 1) +
           std::log(label == 0 ? 51 : 31);
  };
  // Slides the last row to where its group is in doubt.
  for (points(80, 0) = -3; log_joint(0) - log_joint(1) > 1;) points(80, 0) += 0.005;
  const double expected = 1 / (1 + std::exp(log_joint(1) - log_joint(0)));

  const EngineAnswer answer =
      run_engine(points, {.engine = Engine::gibbs, .reference = {.max_clusters = 2, .beta = beta}});
  const Index first = answer.responsibilities(0, 0) > 0.5 ? 0 : 1;
  EXPECT_NEAR(answer.responsibilities(80, first), expected, 1e-6);
}

}  // namespace
}  // namespace posterity
