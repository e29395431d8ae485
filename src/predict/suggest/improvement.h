// The logarithm of expected improvement, which keeps a gradient where the improvement underflows.
#pragma once

#include "predict/normal.h"

namespace posterity::suggestion {

struct LogImprovement {
  double value = 0;
  double by_gain = 0;  ///< Its derivatives.
  double by_sd = 0;
};

/// ln E[max(gain + sd Z, 0)] for a standard normal Z.
[[nodiscard]] inline LogImprovement log_improvement(double gain, double sd) {
  const double z = gain / sd;
  // Below this, three terms of the asymptotic series are within 1e-6.
  constexpr double far = -25;
  if (z > far) {
    const double density = normal_density(z);
    const double chance = normal_tail(-z);
    const double expected = sd * (density + z * chance);
    return {std::log(expected), chance / expected, density / expected};
  }
  const double r = 1 / (z * z);
  const double ratio = r * (1 - r * (3 - 15 * r));  // Of E[max(z + Z, 0)] to the density.
  return {std::log(sd * ratio) - z * z / 2 - log_root_tau, (ratio - 1) / (z * ratio * sd),
          1 / (ratio * sd)};
}

}  // namespace posterity::suggestion
