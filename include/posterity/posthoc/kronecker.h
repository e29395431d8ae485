// A block-diagonal matrix over P weights whose blocks have Kronecker products as eigenvectors: the
// posterior precision of Kronecker-factored Laplace. Each function takes it to a power.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace posterity::posthoc {

/// (left x right) diag(values) (left x right)', for one tensor of R by S parameters.
struct KroneckerBlock {
  at::Tensor left;    ///< R by R, with eigenvectors as columns. Undefined for the identity,
  at::Tensor right;   ///< as is this, which is S by S.
  at::Tensor values;  ///< R by S.
};

struct KroneckerMatrix {
  std::vector<KroneckerBlock> blocks;

  /// Times each of the `vectors`, which lie along the last dimension.
  [[nodiscard]] at::Tensor times(const at::Tensor& vectors, double exponent) const;
  [[nodiscard]] at::Tensor diagonal(double exponent) const;
  /// P by P. Throws InputError if the memory cannot hold that.
  [[nodiscard]] at::Tensor dense(double exponent) const;
  [[nodiscard]] at::Tensor log_det() const;
};

}  // namespace posterity::posthoc
