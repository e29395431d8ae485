#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "posterity/function_priors.h"
#include "predict_engines/average.h"

namespace posterity {
namespace {

TEST(GpPrior, HasTheCovarianceOfItsKernel) {
  const GpPrior prior{.length = 0.4, .variance = 2, .noise_variance = 0.3};
  Random random(1);
  Average input;
  Average target;
  Average square;
  Average surprise;
  for (int set = 0; set < 10'000; ++set) {
    const DataSet data = sample(prior, 19, 2, random);
    const double distance =
        std::hypot(data.inputs(3, 0) - data.inputs(18, 0), data.inputs(3, 1) - data.inputs(18, 1));
    input.add(data.inputs(5, 1) * data.inputs(5, 1));
    target.add(data.targets[9]);
    square.add(data.targets[18] * data.targets[18]);
    surprise.add(data.targets[3] * data.targets[18] - 2 * std::exp(-distance * distance / 0.32));
  }
  EXPECT_TRUE(input.agrees_with(1.0 / 3));
  EXPECT_TRUE(target.agrees_with(0));
  EXPECT_TRUE(square.agrees_with(2.3));
  EXPECT_TRUE(surprise.agrees_with(0));
}

TEST(GpHyperPrior, HasTheCovarianceOfItsKernelAveragedOverTheHyperPriors) {
  Random random(2);
  Average square;
  Average fourth;
  Average surprise;
  for (int set = 0; set < 20'000; ++set) {
    const DataSet data = sample(GpHyperPrior{}, 2, 1, random);
    double correlation = 0;
    for (int step = 0; step < 100; ++step) {
      const double length = (step + 0.5) * 0.03;
      const double s = std::sqrt(5) * std::abs(data.inputs(0, 0) - data.inputs(1, 0)) / length;
      correlation += 0.03 * 108 * length * length * (1 + s + s * s / 3) * std::exp(-s - 6 * length);
    }
    square.add(std::pow(data.targets[1], 2));
    fourth.add(std::pow(data.targets[1], 4));
    surprise.add(std::pow(data.targets[0] - data.targets[1], 2) - 4 / 0.15 * (1 - correlation));
  }
  EXPECT_TRUE(square.agrees_with(2 / 0.15));
  EXPECT_TRUE(fourth.agrees_with(3 * 6 / (0.15 * 0.15)));
  EXPECT_TRUE(surprise.agrees_with(0));
}

// The chance that two rows share a class, under a network written out with both logits.
double chance_of_one_class(const BnnPrior& prior, MatrixView x, Random& random) {
  Matrix logits(2, 2);
  for (int k = 0; k < 2; ++k) logits(0, k) = logits(1, k) = random.normal();
  for (int h = 0; h < prior.hidden; ++h) {
    const std::array w = {random.normal(), random.normal(), random.normal(), random.normal()};
    for (int i = 0; i < 2; ++i) {
      const double sum = w[0] * x(i, 0) + w[1];
      const double unit = prior.activation == Activation::tanh ? std::tanh(sum) : sum;
      for (int k = 0; k < 2; ++k) logits(i, k) += w[2 + k] * unit;
    }
  }
  const auto p = [&](int i) { return 1 / (1 + std::exp(logits(i, 0) - logits(i, 1))); };
  return p(0) * p(1) + (1 - p(0)) * (1 - p(1));
}

TEST(BnnPrior, AgreesWithANetworkOfTwoLogits) {
  for (const Activation activation : {Activation::tanh, Activation::linear}) {
    const BnnPrior prior{.hidden = 2, .activation = activation};
    Random random(3);
    Average share;
    Average surprise;
    for (int set = 0; set < 50'000; ++set) {
      const DataSet data = sample(prior, 2, 1, random);
      ASSERT_EQ(data.num_classes, 2);
      share.add(data.targets[0]);
      surprise.add((data.targets[0] == data.targets[1] ? 1 : 0) -
                   chance_of_one_class(prior, data.inputs, random));
    }
    EXPECT_TRUE(share.agrees_with(0.5));
    EXPECT_TRUE(surprise.agrees_with(0));
  }
}

TEST(FunctionPriors, DrawEmptySetsAndRefuseBadSettings) {
  Random random(4);
  EXPECT_EQ(sample(GpPrior{}, 0, 3, random).inputs.cols(), 3);
  EXPECT_THROW((void)sample(GpPrior{.length = 0}, 5, 1, random), InputError);
  EXPECT_THROW((void)sample(GpPrior{.noise_variance = 1e-30}, 99, 1, random), InputError);
  EXPECT_THROW((void)sample(GpPrior{}, 1'000'000, 1, random), InputError);
  EXPECT_THROW((void)sample(GpHyperPrior{}, 5, 0, random), InputError);
  EXPECT_THROW((void)sample(BnnPrior{.hidden = 0}, 5, 1, random), InputError);
}

}  // namespace
}  // namespace posterity
