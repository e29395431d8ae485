#pragma once

#include <ATen/core/Tensor.h>

namespace posterity::posthoc {

/// Linear regression of Y on Phi with the prior N(0, I), from its sums.
struct Regression {
  at::Tensor gram, moments;  ///< Phi' Phi and Phi' Y.
  at::Tensor squares;        ///< Of each column of Y.
  std::int64_t rows = 0;

  void add(const at::Tensor& features, const at::Tensor& targets);

  /// Each output's squared residuals, over the number of rows that the weights have not used up.
  /// Their mean is the shared noise variance of greatest evidence, by MacKay's fixed point.
  [[nodiscard]] at::Tensor likeliest_noises() const;
};

}  // namespace posterity::posthoc
