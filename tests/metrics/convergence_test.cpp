#include "metrics/convergence.h"

#include <gtest/gtest.h>

#include <cmath>

#include "posterity/random.h"

namespace posterity {
namespace {

TEST(Convergence, FindsTheWorthOfAnAutoregressiveChain) {
  Random random(5);
  Matrix draws(4, 20'000);
  for (Index c = 0; c < draws.rows(); ++c) {
    double state = 0;
    for (double& draw : draws.row(c)) draw = state = 0.8 * state + random.normal();
  }
  // The autocorrelation time is (1 + 0.8) / (1 - 0.8), and its estimate is good to about 4%.
  EXPECT_NEAR(80'000 / summarize(draws).effective_draws, 9, 1.5);
  EXPECT_LT(summarize(draws).r_hat, 1.01);
  for (double& draw : draws.row(0)) draw += 4;
  EXPECT_GT(summarize(draws).r_hat, 1.3);
}

}  // namespace
}  // namespace posterity
