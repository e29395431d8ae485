#include "posterity/random.h"

#include <cmath>
#include <numeric>

namespace posterity {

double Random::log_uniform(double low, double high) {
  return low * std::exp(uniform() * std::log(high / low));
}

// Marsaglia's polar method.
double Random::normal() {
  while (true) {
    const double x = uniform(-1, 1);
    const double y = uniform(-1, 1);
    const double square = x * x + y * y;
    if (square < 1) return x * std::sqrt(-2 * std::log(square) / square);
  }
}

// Marsaglia and Tsang's method; below shape 1, Gamma(a) = Gamma(a + 1) U^(1/a).
double Random::gamma(double shape) {
  const double boost = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double z = normal();
    const double root = 1 + z / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && std::log(uniform()) < z * z / 2 + d * (1 - v + std::log(v))) return boost * d * v;
  }
}

Index Random::categorical(std::span<const double> weights) {
  double rest = uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  Index last_possible = 0;
  for (Index i = 0; i < std::ssize(weights); ++i) {
    if (weights[i] <= 0) continue;
    rest -= weights[i];
    if (rest < 0) return i;
    last_possible = i;
  }
  return last_possible;
}

}  // namespace posterity
