// The standard normal distribution.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace posterity {

/// ln sqrt(2 pi).
inline constexpr double log_root_tau = 0.918938533204672742;

[[nodiscard]] inline double normal_density(double z) { return std::exp(-z * z / 2 - log_root_tau); }

/// P(Z > z).
[[nodiscard]] inline double normal_tail(double z) { return std::erfc(z / std::numbers::sqrt2) / 2; }

/// E[max(Z - z, 0)].
[[nodiscard]] inline double normal_excess(double z) {
  return z > 38 ? 0 : normal_density(z) - z * normal_tail(z);
}

/// The z with P(Z > z) = p, for p up to a half. Hastings's approximation is within 5e-4, and each
/// of Halley's steps cubes the error.
[[nodiscard]] inline double inverse_normal_tail(double p) {
  p = std::max(p, 1e-300);
  const double t = std::sqrt(-2 * std::log(p));
  double z = t - (2.515517 + t * (0.802853 + t * 0.010328)) /
                     (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
  for (int step = 0; step < 2; ++step) {
    const double newton = (normal_tail(z) - p) / normal_density(z);
    z += newton / (1 - z * newton / 2);
  }
  return z;
}

/// Throws InputError unless 0 < level < 1.
void check_quantile_level(double level);

}  // namespace posterity
