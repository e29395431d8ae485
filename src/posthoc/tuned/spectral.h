#pragma once

#include <optional>
#include <set>
#include <vector>

#include "posterity/posthoc/network.h"

namespace posterity::posthoc {

/// Keeps the top singular value of some weights, each seen as a matrix with a row for each output,
/// within a bound.
class SpectralBounds {
 public:
  /// Without `bound`, each weight's is the norm that it has now.
  SpectralBounds(const Weights& weights, const std::set<std::size_t>& positions,
                 std::optional<double> bound);

  /// Differentiable in the weights. The norms come from power iteration, carried on from the last
  /// call.
  [[nodiscard]] Weights estimated(Weights weights, std::int64_t iterations);
  /// By the exact norms.
  [[nodiscard]] Weights exact(Weights weights) const;

 private:
  struct Layer {
    std::size_t position;
    double bound;
    at::Tensor direction;  ///< The top left singular vector, as last estimated.
  };
  std::vector<Layer> layers_;
};

}  // namespace posterity::posthoc
