#include "kernels/directions.h"

#include <algorithm>
#include <cmath>

#include "kernels/every_target.h"

namespace posterity {
namespace {

constexpr Index cloud_rows = 21;

struct WeightedCloud {
  explicit WeightedCloud(Random& random) : cloud(3, cloud_rows), weights(cloud.stride()) {
    for (Index i = 0; i < cloud_rows; ++i) {
      weights[i] = static_cast<float>(random.uniform());
      for (int j = 0; j < 3; ++j) cloud[j][i] = static_cast<float>(2 * random.normal());
    }
  }

  [[nodiscard]] double along(Index i) const {
    return direction[0] * cloud[0][i] + direction[1] * cloud[1][i] + direction[2] * cloud[2][i];
  }

  Cloud cloud;
  std::vector<float> weights;
  std::array<double, 3> direction{0.6, -0.64, 0.48};
};

TEST(DirectionKernels, APursuitStepEqualsItsFormula) {
  on_every_target([](Random& random) {
    const WeightedCloud drawn(random);
    for (const bool skew : {false, true}) {
      std::array found = drawn.direction;
      std::vector<float> scratch(drawn.cloud.stride());
      pursuit_step(drawn.cloud, drawn.weights.data(), skew, 2.5, scratch.data(), found.data());
      for (int j = 0; j < 3; ++j) {
        double expected = 0;
        for (Index i = 0; i < cloud_rows; ++i) {
          const double t = std::clamp(drawn.along(i), -2.5, 2.5);
          const double slope = skew || std::abs(t) == 2.5 ? 0 : 3 * t * t;
          expected += drawn.weights[i] *
                      (drawn.cloud[j][i] * std::pow(t, skew ? 2 : 3) - slope * drawn.direction[j]);
        }
        ASSERT_NEAR(found[j], expected, 1e-3);
      }
    }
  });
}

TEST(DirectionKernels, SumsAndCountsAlongALineEqualThePlainLoops) {
  on_every_target([](Random& random) {
    const WeightedCloud drawn(random);
    std::vector<float> along(drawn.cloud.stride());
    project_cloud(drawn.cloud, drawn.direction.data(), 2, along.data());
    LineSums below;
    std::array<double, 8> near{};
    for (Index i = 0; i < cloud_rows; ++i) {
      const double x = 2 + drawn.along(i);
      ASSERT_NEAR(along[i], x, 1e-5);
      const double weight = x < 2.5 ? drawn.weights[i] : 0;
      below = {below.size + weight, below.first + weight * x, below.second + weight * x * x};
      near[0] += x > 0 && x < 8 ? 1 : 0;
      for (int k = 1; k < 8; ++k) near[k] += std::max(0.0, 1 - std::abs(x - k));
    }
    const LineSums sums = sum_below(along, drawn.weights.data(), 2.5);
    ASSERT_NEAR(sums.size, below.size, 1e-5);
    ASSERT_NEAR(sums.first, below.first, 1e-4);
    ASSERT_NEAR(sums.second, below.second, 1e-4);
    std::fill(along.begin() + cloud_rows, along.end(), NAN);
    const std::array counts = count_near_points(along);
    for (int k = 0; k < 8; ++k) ASSERT_NEAR(counts[k], near[k], 1e-5);
  });
}

}  // namespace
}  // namespace posterity
