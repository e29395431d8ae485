#include "posterity/priors.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support.h"

namespace posterity {
namespace {

using testing::HasSubstr;

// In one column 1 / Sigma is chi-squared with one degree of freedom, and so is beta mu^2 / Sigma.
TEST(GaussianPrior, HasThePapersScales) {
  Random random(1);
  double precision = 0;
  double offset = 0;
  constexpr int trials = 4000;
  for (int trial = 0; trial < trials; ++trial) {
    const Matrix points =
        sample(GaussianPrior{.max_clusters = 1, .beta = 0.1}, 300, 1, random).points;
    const double mean = std::reduce(points.data(), points.data() + 300) / 300;
    double variance = 0;
    for (Index i = 0; i < 300; ++i) variance += std::pow(points(i, 0) - mean, 2) / 297;
    precision += 1 / variance / trials;
    offset += mean * mean / variance / trials;
  }
  // Four standard errors of a mean of chi-squared draws.
  EXPECT_NEAR(precision, 1, 4 * std::sqrt(2.0 / trials));
  EXPECT_NEAR(offset, 10, 40 * std::sqrt(2.0 / trials));
}

TEST(GeneralPrior, DrawsFiniteTablesWhoseClustersAllHaveRows) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const Index rows = 3 + random.below(150);
    const MixtureDraw draw =
        sample(GeneralPrior{}, rows, 1 + random.below(trial % 9 == 0 ? 200 : 6), random);
    ASSERT_TRUE(std::all_of(draw.points.data(), draw.points.data() + rows * draw.points.cols(),
                            [](double x) { return std::isfinite(x); }));
    for (int c = 0; c < draw.num_components; ++c) ASSERT_GE(std::ranges::count(draw.labels, c), 3);
    ASSERT_EQ(std::ranges::max(draw.labels), draw.num_components - 1);
  }
}

TEST(Priors, DrawTheSmallestTablesAndRefuseWhatTheyCannotDraw) {
  Random random(1);
  const auto refusal = [&](const auto& prior, Index rows, Index columns) {
    return refusal_of([&] { return sample(prior, rows, columns, random); });
  };
  for (int trial = 0; trial < 600; ++trial) {
    ASSERT_EQ(refusal(GeneralPrior{}, 1 + trial % 2, 1 + trial % 7), "accepted");
  }
  EXPECT_THAT(refusal(GeneralPrior{}, 0, 2), HasSubstr("rows"));
  EXPECT_THAT(refusal(GaussianPrior{}, 10, 0), HasSubstr("columns"));
  EXPECT_THAT(refusal(GaussianPrior{.max_clusters = 0}, 10, 2), HasSubstr("max_clusters"));
  EXPECT_THAT(refusal(GaussianPrior{.alpha = -1}, 10, 2), HasSubstr("alpha"));
  EXPECT_THAT(refusal(GaussianPrior{.beta = NAN}, 10, 2), HasSubstr("beta"));
}

}  // namespace
}  // namespace posterity
