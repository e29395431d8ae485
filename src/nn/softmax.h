#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace posterity {

/// The probabilities of the first `out.size()` logits.
inline void softmax_of(const float* logits, std::span<double> out) {
  const double top = *std::max_element(logits, logits + out.size());
  double total = 0;
  for (double& odds : out) {
    odds = std::exp(*logits++ - top);
    total += odds;
  }
  for (double& odds : out) odds /= total;
}

}  // namespace posterity
