#include "kernels/masses.h"

#include <algorithm>
#include <numeric>

#include "kernels/every_target.h"
#include "kernels/floats.h"

namespace posterity {
namespace {

TEST(MassKernels, BellMassesEqualTheirFormula) {
  on_every_target([](Random& random) {
    const auto positions = normal_floats(48, random);
    const auto offsets = normal_floats(48, random);
    auto masses = normal_floats(48, random);
    std::vector<double> plain(48);
    for (int i = 0; i < 48; ++i) {
      plain[i] = std::exp(masses[i] / 2 + offsets[i]) *
                 std::pow(1 + std::pow((positions[i] - 0.3) * 1.5, 2), -4);
    }
    bell_masses({.centre = 0.3F, .inverse_width = 1.5F, .power = 4}, positions.data(),
                offsets.data(), 0.5F, masses);
    const double largest = std::ranges::max(plain);
    for (int i = 0; i < 48; ++i) EXPECT_NEAR(masses[i] * largest / plain[i], 1, 2e-5);
  });
}

TEST(MassKernels, LogisticMassesKeepTheirPrecisionInBothTails) {
  on_every_target([](Random& /*random*/) {
    std::vector<float> borders(41 + width_block);
    std::iota(borders.begin(), borders.end(), -20.0F);
    std::vector<float> masses(borders.size());
    add_logistic_masses(borders.data(), 40, 0.25F, 0.5F, 3, masses.data());
    for (Index k = 0; k < 40; ++k) {
      const double low = (borders[k] - 0.25) / 0.5;
      const double mass = -std::expm1(-2) / ((1 + std::exp(low)) * (1 + std::exp(-low - 2)));
      ASSERT_NEAR(masses[k] / (3 * mass), 1, 1e-5) << k;
    }
  });
}

}  // namespace
}  // namespace posterity
