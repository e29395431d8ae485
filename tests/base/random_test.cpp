#include "posterity/random.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <vector>

namespace posterity {
namespace {

// The largest gap between the draws' distribution and `cdf`, over a grid. By the
// Dvoretzky-Kiefer-Wolfowitz bound, 20,000 correct draws pass 0.016 once in 14,000 seeds.
double distance_to(const std::function<double(double)>& cdf, const std::function<double()>& draw) {
  std::vector<double> draws(20'000);
  for (double& x : draws) x = draw();
  double largest = 0;
  for (int step = -40; step <= 80; ++step) {
    const double x = step / 10.0;
    double below = 0;
    for (const double value : draws) below += value <= x ? 1 : 0;
    largest = std::max(largest, std::abs(below / 20'000 - cdf(x)));
  }
  return largest;
}

TEST(Random, NormalFollowsItsDistribution) {
  Random random(1);
  EXPECT_LT(distance_to([](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; },
                        [&] { return random.normal(); }),
            0.016);
}

TEST(Random, GammaFollowsItsDistributionAboveAndBelowShapeOne) {
  Random random(2);
  EXPECT_LT(distance_to([](double x) { return x < 0 ? 0 : 1 - (1 + x) * std::exp(-x); },
                        [&] { return random.gamma(2); }),
            0.016);
  EXPECT_LT(distance_to([](double x) { return x < 0 ? 0 : std::erf(std::sqrt(x)); },
                        [&] { return random.gamma(0.5); }),
            0.016);
}

TEST(Random, CategoricalFollowsItsWeights) {
  Random random(3);
  const std::vector<double> weights{1, 0, 3};
  const auto cdf = [](double x) { return (x >= 0 ? 0.25 : 0) + (x >= 2 ? 0.75 : 0); };
  EXPECT_LT(distance_to(cdf, [&] { return static_cast<double>(random.categorical(weights)); }),
            0.016);
}

TEST(Random, SplitsIgnoreThePositionAndDifferByIndex) {
  Random used(4);
  used.bits();
  EXPECT_EQ(used.split(7).bits(), Random(4).split(7).bits());
  EXPECT_NE(used.split(7).bits(), used.split(8).bits());
}

}  // namespace
}  // namespace posterity
