#include "kernels/truncated.h"

#include <array>
#include <cmath>
#include <numbers>

#include "kernels/every_target.h"

namespace posterity {
namespace {

constexpr Index parts = 3;
using Numbers = std::array<double, 3 * parts>;

double plain_log_density(const Numbers& mixture, double value, double low, double high) {
  double density = 0;
  double mass = 0;
  for (Index m = 0; m < parts; ++m) {
    const double weight = std::exp(mixture[m]);
    const double sd = std::exp(mixture[2 * parts + m]);
    const auto z = [&](double x) { return (x - mixture[parts + m]) / sd / std::numbers::sqrt2; };
    density += weight * std::exp(-z(value) * z(value)) / sd / std::sqrt(2 * std::numbers::pi);
    mass += weight * ((std::erf(z(high)) - std::erf(z(low))) / 2 + spare_mass);
  }
  return std::log(density / mass);
}

TEST(TruncatedKernels, DensitiesEqualTheirFormulaAndGradientsItsDifferences) {
  on_every_target([](Random& random) {
    Panel mixtures(3 * parts, 21);
    Panel cases(case_rows, 21);
    for (Index i = 0; i < 21; ++i) {
      for (Index r = 0; r < 3 * parts; ++r)
        mixtures[r][i] = static_cast<float>(random.uniform(-1, 1));
      cases[case_value][i] = static_cast<float>(random.uniform(-1, 1));
      cases[case_low][i] = i % 2 == 0 ? -1.1F : -1e3F;
      cases[case_high][i] = 1;
      cases[case_weight][i] = 2;
    }
    const std::vector<float> logs = truncated_log_densities(mixtures, cases);
    Panel gradients = mixtures;
    to_truncated_gradients(cases, gradients);
    for (Index i = 0; i < 21; ++i) {
      const auto moved = [&](Index row, double step) {
        Numbers numbers{};
        for (Index r = 0; r < 3 * parts; ++r) numbers[r] = mixtures[r][i] + (r == row ? step : 0);
        return plain_log_density(numbers, cases[case_value][i], cases[case_low][i], 1);
      };
      EXPECT_NEAR(logs[i], moved(0, 0), 1e-5);
      for (Index r = 0; r < 3 * parts; ++r)
        EXPECT_NEAR(gradients[r][i], (moved(r, -1e-5) - moved(r, 1e-5)) / 1e-5, 1e-4);
    }
  });
}

TEST(TruncatedKernels, ResponsibilitiesAreAWeightedSoftmax) {
  on_every_target([](Random& /*random*/) {
    Panel logits(2, 1);
    Panel weights(1, 1);
    logits[0][0] = 100, logits[1][0] = 101, weights[0][0] = 3;
    to_responsibilities(weights, logits);
    EXPECT_NEAR(logits[0][0], 3 / (1 + std::numbers::e), 1e-5);
  });
}

}  // namespace
}  // namespace posterity
