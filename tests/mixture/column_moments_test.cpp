#include "mixture/column_moments.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "base/context.h"
#include "posterity/random.h"

namespace posterity {
namespace {

TEST(ColumnMoments, ALongTableGivesThePlainSumsOnAnyNumberOfThreads) {
  constexpr Index rows = 70'001;
  Random random(1);
  Matrix points(rows, 1);
  Assignment assignment{std::vector<int>(rows), Matrix(rows, 2), std::vector<std::uint8_t>(rows)};
  std::array<double, 3> sums{};  // Of 1, x and its square in the second cluster.
  for (Index i = 0; i < rows; ++i) {
    const int cluster = assignment.labels[i] = i > rows / 2 || random.chance(0.1) ? 1 : 0;
    const double x = points(i, 0) = i % 9 == 0 ? NAN : cluster + random.normal();
    if (cluster == 1 && !std::isnan(x)) sums = {sums[0] + 1, sums[1] + x, sums[2] + x * x};
  }
  const auto on_threads = [&](int threads) {
    const Context context(threads);
    return column_moments(points, assignment, {});
  };
  const ColumnMoments moments = on_threads(3);
  const double mean = sums[1] / sums[0];
  EXPECT_NEAR(moments.means(1, 0), mean, 1e-12);
  EXPECT_NEAR(moments.sds(1, 0), std::sqrt((sums[2] - mean * sums[1]) / (sums[0] - 1)), 1e-12);
  EXPECT_EQ(moments.sds(1, 0), on_threads(1).sds(1, 0));
}

}  // namespace
}  // namespace posterity
