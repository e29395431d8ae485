// The log densities of the GP and the BNN, and the sampler on them.
#include <gtest/gtest.h>

#include <Eigen/Cholesky>
#include <array>
#include <cmath>
#include <numbers>

#include "base/eigen.h"
#include "kernels/every_target.h"
#include "predict/reference/bnn.h"
#include "predict/reference/gp.h"

namespace posterity::inference {
namespace {

void expect_gradient(Target& target, const Vector& position) {
  Vector gradient(position.size());
  Vector unused(position.size());
  (void)target.evaluate(position, gradient);
  for (Index k = 0; k < position.size(); ++k) {
    const Vector step = 1e-4 * Vector::Unit(position.size(), k);
    const double rise =
        target.evaluate(position + step, unused) - target.evaluate(position - step, unused);
    EXPECT_NEAR(gradient[k], rise / 2e-4, 1e-4 * (1 + std::abs(gradient[k]))) << k;
  }
}

double plain_hyper_density(const DataSet& data, const Vector& position) {
  const Index rows = data.inputs.rows();
  const Eigen::ArrayXd lengths = position.head(3).array().exp();
  const double variance = std::exp(position[3]);
  Eigen::MatrixXd covariance(rows, rows);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < rows; ++j) {
      const Vector gap = as_eigen(data.inputs).row(i) - as_eigen(data.inputs).row(j);
      const double s = std::sqrt(5 * (gap.array() / lengths).square().sum());
      covariance(i, j) = variance * (1 + s + s * s / 3) * std::exp(-s) + (i == j ? 1e-4 : 0);
    }
  }
  const Eigen::LDLT<Eigen::MatrixXd> factor(covariance);
  const Vector y = Vector::Map(data.targets.data(), rows);
  return -y.dot(factor.solve(y)) / 2 -
         (2 * std::numbers::pi * factor.vectorD().array()).log().sum() / 2 +
         (108 * lengths.square() * (-6 * lengths).exp()).log().sum() +
         std::log(0.0225 * variance * std::exp(-0.15 * variance));
}

TEST(HyperTarget, HasTheDensityAndGradientOfItsPlainTwin) {
  on_every_target([](Random& random) {
    for (const Index rows : {1, 8, 13, 43}) {
      const DataSet data = sample(GpHyperPrior{}, rows, 3, random);
      HyperTarget in_values({}, data, Measure::values);
      HyperTarget in_logarithms({}, data, Measure::logarithms);
      const Vector position = in_values.draw_from_prior(random);
      const double expected = plain_hyper_density(data, position);
      Vector gradient(4);
      EXPECT_NEAR(in_values.evaluate(position, gradient), expected, 1e-7);
      EXPECT_NEAR(in_logarithms.evaluate(position, gradient), expected + position.sum(), 1e-7);
      expect_gradient(in_values, position);
      expect_gradient(in_logarithms, position);
    }
  });
}

double plain_logit(const BnnPrior& prior, std::span<const double> x, const Vector& weights) {
  const Index size = std::ssize(x);
  double sum = weights[weights.size() - 1];
  for (Index at = 0; at + 1 < weights.size(); at += size + 2) {
    const double unit =
        weights.segment(at, size).dot(Vector::Map(x.data(), size)) + weights[at + size];
    sum += weights[at + size + 1] * (prior.activation == Activation::tanh ? std::tanh(unit) : unit);
  }
  return std::sqrt(2) * sum;
}

TEST(NetworkTarget, HasTheDensityGradientAndPredictionsOfItsPlainTwin) {
  on_every_target([](Random& random) {
    for (const Activation activation : {Activation::tanh, Activation::linear}) {
      const BnnPrior prior{.hidden = 4, .activation = activation};
      const DataSet data = sample(prior, 139, 3, random);
      NetworkTarget target(prior, data);
      const Vector weights = target.draw_from_prior(random);
      ASSERT_EQ(weights.size(), 21);
      const Matrix chances = average_networks(prior, Matrix({weights.data(), 1, 21}))
                                 ->predict(data.inputs)
                                 .probabilities;
      double expected = -weights.squaredNorm() / 2 - 10.5 * std::log(2 * std::numbers::pi);
      for (Index i = 0; i < 139; ++i) {
        const double logit = plain_logit(prior, data.inputs.row(i), weights);
        expected -= std::log1p(std::exp(data.targets[i] == 1 ? -logit : logit));
        EXPECT_NEAR(chances(i, 0) * (1 + std::exp(logit)), 1, 1e-8);
        EXPECT_NEAR(chances(i, 1) * (1 + std::exp(-logit)), 1, 1e-8);
      }
      Vector gradient(21);
      EXPECT_NEAR(target.evaluate(weights, gradient), expected, 1e-6);
      expect_gradient(target, weights);
    }
  });
}

// Simulation-based calibration: among draws from the posterior, the rank of the parameters that
// made the data is uniform, for any function of the parameters and the data.
class Ranks {
 public:
  void add(Target& target, const Vector& truth, const Random& random) {
    const Fit fit = run_nuts(target, {.chains = 1, .warmup = 100, .draws = 7 * thinning}, random);
    const auto quantities = [&](const Vector& position) {
      Vector values = target.identified(position);
      Vector gradient(position.size());
      values.conservativeResize(values.size() + 1);
      values[values.size() - 1] = target.evaluate(position, gradient);
      return values;
    };
    const Vector real = quantities(truth);
    Eigen::ArrayXi rank = Eigen::ArrayXi::Zero(real.size());
    for (Index i = thinning - 1; i < fit.draws.rows(); i += thinning) {
      rank += (quantities(as_eigen(fit.draws).row(i)).array() < real.array()).cast<int>();
    }
    counts_.resize(real.size());
    for (Index k = 0; k < real.size(); ++k) ++counts_[k][rank[k]];
    ++trials_;
  }

  // With 7 degrees of freedom, chi-squared passes 32 once in 25,000 seeds.
  void expect_uniform() const {
    for (const auto& counts : counts_) {
      double chi_squared = 0;
      for (const int count : counts)
        chi_squared += std::pow(count - trials_ / 8, 2) / (trials_ / 8);
      EXPECT_LT(chi_squared, 32) << testing::PrintToString(counts);
    }
  }

 private:
  static constexpr int thinning = 10;
  std::vector<std::array<int, 8>> counts_;
  double trials_ = 0;
};

TEST(Nuts, PassesSimulationBasedCalibrationOnHyperParameters) {
  const GpHyperPrior prior;
  Random random(1);
  Ranks ranks;
  for (int trial = 0; trial < 400; ++trial) {
    const Process process = draw_process(prior, 2, random);
    HyperTarget target(prior, sample(process, 16, random), Measure::logarithms);
    const Eigen::Array3d truth(process.lengths[0], process.lengths[1], process.variance);
    ranks.add(target, truth.log(), random.split(trial));
  }
  ranks.expect_uniform();
}

TEST(Nuts, PassesSimulationBasedCalibrationOnNetworks) {
  for (const Activation activation : {Activation::tanh, Activation::linear}) {
    const BnnPrior prior{.hidden = 3, .activation = activation};
    Random random(2);
    Ranks ranks;
    for (int trial = 0; trial < 400; ++trial) {
      DataSet data = sample(prior, 24, 2, random);
      const Vector truth = NetworkTarget(prior, data).draw_from_prior(random);
      for (Index i = 0; i < 24; ++i) {
        const double logit = plain_logit(prior, data.inputs.row(i), truth);
        data.targets[i] = random.chance(1 / (1 + std::exp(-logit))) ? 1 : 0;
      }
      NetworkTarget target(prior, data);
      ranks.add(target, truth, random.split(trial));
    }
    ranks.expect_uniform();
  }
}

}  // namespace
}  // namespace posterity::inference
