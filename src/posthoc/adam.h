#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace posterity::posthoc {

struct GradientOptions {
  at::Tensor cotangent = {};  ///< Undefined for a scalar output.
  bool keep_graph = false;
  bool differentiable = false;  ///< Keeps the graph too.
};

/// Leaves every `grad` alone. A leaf that the output does not depend on gets zeros.
[[nodiscard]] std::vector<at::Tensor> gradients(const at::Tensor& output,
                                                const std::vector<at::Tensor>& leaves,
                                                const GradientOptions& options = {});

/// Adam with torch's defaults.
class Adam {
 public:
  /// A leaf with a unit, which broadcasts to it, moves as leaf / unit would. Others have none.
  explicit Adam(std::vector<at::Tensor> leaves, std::vector<at::Tensor> units = {});

  /// One step down the gradient of `loss`, whose value it returns. Throws InputError, and changes
  /// nothing, if the loss or its gradient is not finite.
  double minimise(const at::Tensor& loss, double rate);
  /// The same from gradients, one for each leaf.
  void step(const std::vector<at::Tensor>& slopes, double rate);

 private:
  std::vector<at::Tensor> leaves_, units_, first_, second_;
  double steps_ = 0;
};

}  // namespace posterity::posthoc
