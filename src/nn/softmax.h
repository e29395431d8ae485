#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "nn/overflow.h"

namespace posterity {

/// The probabilities of the first `out.size()` logits.
inline void softmax_of(const float* logits, std::span<double> out) {
  refuse_overflow(std::span(logits, out.size()));
  const double top = *std::max_element(logits, logits + out.size());
  double total = 0;
  for (double& odds : out) {
    odds = std::exp(*logits++ - top);
    total += odds;
  }
  for (double& odds : out) odds /= total;
}

}  // namespace posterity
