#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "nn/overflow.h"

namespace posterity {

/// Replaces logits by their probabilities. All but one may be minus infinity.
inline void softmax(std::span<double> logits) {
  const double top = std::ranges::max(logits);
  double total = 0;
  for (double& value : logits) total += value = std::exp(value - top);
  for (double& value : logits) value /= total;
}

/// The probabilities of a network's first `out.size()` logits.
inline void softmax_of(const float* logits, std::span<double> out) {
  refuse_overflow(std::span(logits, out.size()));
  std::copy_n(logits, out.size(), out.begin());
  softmax(out);
}

}  // namespace posterity
