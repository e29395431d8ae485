#pragma once

#include <cmath>
#include <vector>

#include "posterity/matrix.h"
#include "posterity/random.h"

namespace posterity {

inline std::vector<float> normal_floats(Index count, Random& random, double sd = 1) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(sd * random.normal());
  return values;
}

/// If `halved`, to bfloat16's eight significant bits, with ties to even.
inline double rounded(float x, bool halved) {
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  return halved ? std::ldexp(std::nearbyint(256 * fraction), exponent - 8) : x;
}

}  // namespace posterity
