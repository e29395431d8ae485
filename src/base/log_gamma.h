#pragma once

#include <array>
#include <cmath>

namespace posterity {

/// Stirling's series: ln Gamma(x) is about (x - 1/2) ln x - x + ln(2 pi) / 2, plus these over x^7,
/// x^5, x^3 and x.
inline constexpr std::array stirling_terms{-1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12};
inline constexpr double half_log_two_pi = 0.91893853320467274;

/// ln Gamma(x) for x > 0, to 1e-10, by Stirling's series. Unlike std::lgamma it sets no global.
inline double log_gamma(double x) {
  double product = 1;
  while (x < 8) product *= x++;
  const double w = 1 / (x * x);
  double series = 0;
  for (const double term : stirling_terms) series = series * w + term;
  const double value = (x - 0.5) * std::log(x) - x + half_log_two_pi + series / x;
  return product == 1 ? value : value - std::log(product);
}

/// The sum of ln Gamma((dof - j) / 2) over j < dims, for dof > dims - 1. Terms are paired by the
/// duplication formula, and the pairs differ from the last one by rising products.
inline double log_multi_gamma(double dof, int dims) {
  double sum = dims % 2 == 1 ? log_gamma((dof - dims + 1) / 2) : 0;
  const int pairs = dims / 2;
  if (pairs == 0) return sum;
  const double least = dof - 2 * pairs + 1;
  double rising = 1;
  double product = 1;
  for (int pair = 0; pair < pairs; ++pair) {
    const double x = least + 2 * pair;
    sum += (1 - x) * 0.69314718055994531 + 0.57236494292470009;
    product *= rising;
    rising *= x * (x + 1);
  }
  return sum + pairs * log_gamma(least) + (pairs > 1 ? std::log(product) : 0);
}

}  // namespace posterity
