// Distributions made of others.
#pragma once

#include <memory>
#include <vector>

#include "posterity/distribution.h"
#include "predict/support.h"

namespace posterity {

struct WeightedDistribution {
  std::shared_ptr<const Distribution> distribution;
  double weight = 0;
};

/// The mixture of some distributions on one support. The weights sum to one.
[[nodiscard]] std::shared_ptr<const Distribution> mixture_of(
    std::vector<WeightedDistribution> parts, std::shared_ptr<const Support> support);

/// One value for certain. Its density is that of a bucket of this width.
[[nodiscard]] std::shared_ptr<const Distribution> certainty_of(double value, double width);

}  // namespace posterity
