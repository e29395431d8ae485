#include "kernels/levels.h"

#include <cmath>

#include "kernels/every_target.h"

namespace posterity {
namespace {

TEST(LevelKernels, LogarithmsEqualTheStandardLibrarys) {
  on_every_target([](Random&) {
    const std::vector<double> x{1e-9, 0.02, 0.71, 1, 1.41, 7.9, 300, 70'000};
    std::vector<double> logs = x;
    std::vector<double> gammas = x;
    log_in_place(logs);
    log_gamma_in_place(gammas);
    ASSERT_EQ(logs[3], 0);
    for (std::size_t i = 0; i < x.size(); ++i) {
      ASSERT_NEAR(logs[i], std::log(x[i]), 1e-10);
      ASSERT_NEAR(gammas[i], std::lgamma(x[i]), 1e-10 * (x[i] + 8));
    }
  });
}

TEST(LevelKernels, SumsEqualThePlainLoops) {
  on_every_target([](Random& random) {
    constexpr Index rows = 7;
    constexpr Index columns = 5;
    std::vector<float> table(9 * level_lanes);
    for (float& entry : table) entry = static_cast<float>(random.below(100));
    std::vector<std::int32_t> cells(rows * columns);
    for (std::int32_t& cell : cells) cell = static_cast<std::int32_t>(random.below(9));
    std::vector<float> expected(rows * level_lanes);
    for (Index at = 0; at < rows * columns; ++at) {
      for (Index lane = 0; lane < level_lanes; ++lane) {
        expected[at / columns * level_lanes + lane] += table[cells[at] * level_lanes + lane];
      }
    }
    std::vector<float> sums(expected.size(), -1);
    sum_levels(cells, columns, table.data(), sums.data());
    ASSERT_EQ(sums, expected);
  });
}

}  // namespace
}  // namespace posterity
