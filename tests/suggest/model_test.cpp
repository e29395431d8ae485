#include <gtest/gtest.h>

#include <Eigen/Dense>

#include "posterity/function_priors.h"
#include "predict/suggest/evidence.h"
#include "predict/suggest/improvement.h"

namespace posterity::suggestion {
namespace {

struct Example {
  std::vector<Range> ranges{
      {"a", 0, 1}, {.name = "kind", .levels = {"p", "q", "r"}}, {"b", 1, 100, true}};
  Space space{ranges, {}};
  Observations seen{Matrix(13, space.coordinates())};

  Example() {
    Random random(1);
    for (Index i = 0; i < seen.points.rows(); ++i) {
      space.draw(seen.points.row(i), random);
      seen.losses.push_back(i < 2 ? static_cast<double>(i) : std::pow(random.uniform(), 2));
    }
  }
};

Vector random_position(Index size, Random& random) {
  Vector position(size);
  for (double& x : position) x = random.normal();
  position[size - 3] = random.uniform(1, 3);  // Enough noise for differences to keep their digits.
  return position;
}

TEST(Evidence, HasTheGradientOfItsDifferences) {
  const Example example;
  Random random(2);
  for (const Correlation correlation : {Correlation::matern, Correlation::squared_exponential}) {
    Evidence evidence(example.space, example.seen, correlation);
    for (int repeat = 0; repeat < 6; ++repeat) {
      Vector position = random_position(evidence.size(), random);
      if (repeat == 0) position.tail(2).setZero();  // No warp, where its formulas are 0 / 0.
      Vector gradient(evidence.size());
      (void)evidence.log_density(position, &gradient);
      for (Index k = 0; k < evidence.size(); ++k) {
        const Vector step = 1e-5 * Vector::Unit(evidence.size(), k);
        const double rise = evidence.log_density(position + step, nullptr) -
                            evidence.log_density(position - step, nullptr);
        EXPECT_NEAR(gradient[k], rise / 2e-5, 1e-4 * (1 + std::abs(gradient[k])))
            << "parameter " << k;
      }
    }
  }
}

TEST(Evidence, IsTheNormalDensityOfTheWarpedLosses) {
  const Example example;
  const Observations& seen = example.seen;
  const Index count = seen.points.rows();
  Evidence evidence(example.space, seen, Correlation::squared_exponential);
  Random random(3);
  for (int repeat = 0; repeat < 4; ++repeat) {
    const Vector position = random_position(evidence.size(), random);
    const double found = evidence.log_density(position, nullptr);
    const WarpedProcess& model = evidence.model();
    Eigen::MatrixXd covariance(count, count);
    Vector residuals(count);
    double plain = -position.squaredNorm() / 2;
    for (Index i = 0; i < count; ++i) {
      const double u = seen.losses[i];
      residuals[i] = model.warp(u) - model.mean;
      plain += std::log((model.warp(u + 1e-8) - model.warp(u - 1e-8)) / 2e-8);
      for (Index j = 0; j < count; ++j) {
        double square = 0;
        for (Index c = 0; c < seen.points.cols(); ++c)
          square += std::pow((seen.points(i, c) - seen.points(j, c)) / model.process.lengths[c], 2);
        covariance(i, j) = model.sd * model.sd *
                           (std::exp(-square / 2) + (i == j ? model.process.noise_variance : 0));
      }
    }
    const Eigen::LLT<Eigen::MatrixXd> factor(covariance);
    plain -= residuals.dot(factor.solve(residuals)) / 2 +
             factor.matrixLLT().diagonal().array().log().sum();
    EXPECT_NEAR(found, plain + static_cast<double>(count) / 2, 1e-4);
  }
}

TEST(LossWarp, IsUndoneByItsInverseWithinTheResultsAndBeyond) {
  for (const LossWarp warp : {LossWarp{}, {5, 0}, {-0.7, 0}, {0, 4}, {5, -6}, {-0.7, 2}}) {
    for (const double u : {-0.1, 0.0, 0.3, 1.0, 1.2}) EXPECT_NEAR(warp.inverse(warp(u)), u, 1e-12);
  }
  // A bend of b and a stretch of b / 2 make the square root of 1 + b u.
  EXPECT_NEAR((LossWarp{6, 3}(0.5)), (std::sqrt(1 + 6 * 0.5) - 1) / 3, 1e-12);
}

TEST(LogImprovement, AgreesWithQuadratureFarIntoTheTail) {
  for (const double z : {2.0, 0.0, -3.0, -24.9, -25.1, -60.0}) {
    // The density at z is taken out of the integral, or it would underflow.
    const double step = 1e-4 / std::max(1.0, -z);
    double sum = 0;
    for (int k = 0; k < 300'000; ++k) {
      const double t = (k + 0.5) * step;
      sum += t * std::exp(z * t - t * t / 2) * step;
    }
    const LogImprovement found = log_improvement(2 * z, 2);
    EXPECT_NEAR(found.value, std::log(2 * sum) - z * z / 2 - log_root_tau, 1e-5) << z;
    const auto slope = [&](double gain, double sd) {
      return (log_improvement(2 * z + gain, 2 + sd).value -
              log_improvement(2 * z - gain, 2 - sd).value) /
             2e-4;
    };
    EXPECT_NEAR(found.by_gain / slope(1e-4, 0), 1, 1e-4) << z;
    EXPECT_NEAR(found.by_sd / slope(0, 1e-4), 1, 1e-4) << z;
  }
}

TEST(ProcessSurrogate, ClimbsToWhereNoNearbyPointScoresHigher) {
  const Example example;
  const auto surrogate = fit_process(example.space, example.seen, Random(0));
  surrogate->aim(example.seen.points);
  const std::vector<Dimension> free{example.space.dimensions()[0], example.space.dimensions()[2]};
  Random random(4);
  for (int repeat = 0; repeat < 10; ++repeat) {
    Point point(example.space.coordinates());
    example.space.draw(point, random);
    surrogate->refine(free, point, random);
    const double top = surrogate->scores(as_row(point))[0];
    for (int probe = 0; probe < 20; ++probe) {
      Point other = point;
      for (const Dimension& dimension : free)
        other[dimension.first] += random.uniform(-0.002, 0.002);
      example.space.settle(other);
      EXPECT_LT(surrogate->scores(as_row(other))[0], top + 0.01);
    }
  }
}

TEST(Engines, CoverNewResultsOfTheNetworksPrior) {
  constexpr Index known = 30;
  constexpr Index sets = 60;
  const std::vector<Range> ranges{{"a", 0, 1}, {"b", 0, 1}, {"c", 0, 1}};
  const Space space(ranges, {});
  for (const bool is_network : {false, true}) {
    double covered = 0;
    double widths = 0;
    for (Index set = 0; set < sets; ++set) {
      Random random(set);
      const DataSet data = sample(ObjectivePrior{}, known + 10, 3, random);
      const auto [worst, best] = std::ranges::minmax(std::span(data.targets).first(known));
      const auto loss = [&](Index i) { return (best - data.targets[i]) / (best - worst); };
      Observations seen{Matrix(MatrixView(data.inputs.data(), known, 3))};
      for (Index i = 0; i < known; ++i) seen.losses.push_back(loss(i));
      const auto surrogate = is_network ? fit_network(seen) : fit_process(space, seen, random);
      Index i = known;
      for (const Forecast& forecast :
           surrogate->forecasts({data.inputs.row(known).data(), 10, 3})) {
        covered += forecast.low <= loss(i) && loss(i) <= forecast.high ? 1 : 0;
        widths += std::log(forecast.high - forecast.low);
        ++i;
      }
    }
    // A set's rows share their errors, which leaves a standard error of about 0.02.
    EXPECT_NEAR(covered / (10 * sets), 0.9, 0.07) << is_network;
    EXPECT_LT(std::exp(widths / (10 * sets)), 0.5) << is_network;  // Half of the results' range.
  }
}

}  // namespace
}  // namespace posterity::suggestion
