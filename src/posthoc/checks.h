// Refusals that the methods share. Each throws InputError.
#pragma once

#include <ATen/TensorOperators.h>

#include <string_view>

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

/// `what` completes "Found NaN in ...".
void require_finite(const at::Tensor& values, std::string_view what);

/// Finite and above zero.
void require_positive(double value, std::string_view option);

/// Refuses work whose `bytes` the device cannot hold: "`what` needs 12 GB, and ... `advice`".
void require_memory(double bytes, at::Device device, std::string_view what,
                    std::string_view advice);

/// The targets, on the device of `outputs` (B by C): B by C of its type for regression, and B
/// labels for classification, which may come as a column, as whole floats or one-hot.
[[nodiscard]] at::Tensor checked_targets(const at::Tensor& targets, const at::Tensor& outputs,
                                         Likelihood likelihood);

/// The lower factor. `what` names a matrix that is not finite or not positive definite.
[[nodiscard]] at::Tensor cholesky(const at::Tensor& matrix, std::string_view what);

}  // namespace posterity::posthoc
