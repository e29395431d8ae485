// A trained network, as the post-hoc methods see it: named tensors, and a function of them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "posterity/posthoc/data.h"

namespace posterity::posthoc {

/// Whether dropout is on and batch norm follows the batch.
enum class Mode { evaluation, training };

struct Weights {
  std::vector<at::Tensor> parameters;  ///< In model order. One that needs no gradient is frozen.
  std::vector<at::Tensor> buffers;
};

struct Network {
  std::vector<std::string> parameter_names;
  std::vector<std::string> buffer_names;
  /// The caller's tensors, which are never written to. A fit copies all but the frozen parameters.
  Weights weights;
  /// Rows by outputs, or rows by tokens by outputs, computed from the given weights and no others.
  /// Dense layers, convolutions, embeddings and norms take the fast paths.
  std::function<at::Tensor(const Inputs&, const Weights&, Mode)> forward;
};

}  // namespace posterity::posthoc
