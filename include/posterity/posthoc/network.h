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
  /// The caller's tensors. A method copies them when it is fitted, and never writes to them.
  Weights weights;
  /// Rows by outputs, computed from the given weights and no others. Layers that go through
  /// `at::linear` or a convolution take the fast paths.
  std::function<at::Tensor(const Inputs&, const Weights&, Mode)> forward;
};

}  // namespace posterity::posthoc
