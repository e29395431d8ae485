#include "posthoc/tuned/spectral.h"

#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/linalg_svdvals.h>

#include "base/context.h"

namespace posterity::posthoc {

SpectralBounds::SpectralBounds(const Weights& weights, const std::set<std::size_t>& positions,
                               std::optional<double> bound) {
  for (const std::size_t position : positions) {
    const at::Tensor matrix = weights.parameters[position].detach().flatten(1);
    const auto [left, values, right] = at::linalg_svd(matrix, /*full_matrices=*/false);
    const auto norm = values[0].item<double>();
    // A layer of zeros has no norm of its own to keep.
    if (bound || norm > 0)
      layers_.push_back({position, bound.value_or(norm), left.select(1, 0).clone()});
  }
}

Weights SpectralBounds::estimated(Weights weights, std::int64_t iterations) {
  for (auto& [position, bound, direction] : layers_) {
    at::Tensor& weight = weights.parameters[position];
    const at::Tensor matrix = weight.detach().flatten(1);
    for (std::int64_t i = 0; i < iterations; ++i) {
      Context::poll();
      const at::Tensor next = matrix.mv(matrix.t().mv(direction));
      const at::Tensor length = next.norm();
      direction = next.div(length).where(length.gt(0), direction);
    }
    weight = weight.div(weight.flatten(1).t().mv(direction).norm().div(bound).clamp_min(1));
  }
  return weights;
}

Weights SpectralBounds::exact(Weights weights) const {
  constexpr double rounding = 1e-5;
  for (const Layer& layer : layers_) {
    at::Tensor& weight = weights.parameters[layer.position];
    const auto norm = at::linalg_svdvals(weight.detach().flatten(1))[0].item<double>();
    if (norm > layer.bound * (1 + rounding)) weight = weight.detach().mul(layer.bound / norm);
  }
  return weights;
}

}  // namespace posterity::posthoc
