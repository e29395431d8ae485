// libtorch twins of the layers in src/nn, by the names of their parameters.
#pragma once

#include "nn/transformer.h"
#include "train/parameters.h"

namespace posterity {

/// In single precision.
[[nodiscard]] at::Tensor apply_linear(const Parameters& parameters, const std::string& name,
                                      const at::Tensor& x);
/// In the format of the parameters' large products, which the result has too.
[[nodiscard]] at::Tensor apply_product(const Parameters& parameters, const std::string& name,
                                       const at::Tensor& x);
[[nodiscard]] at::Tensor apply_norm(const Parameters& parameters, const std::string& name,
                                    const at::Tensor& x);

/// Data sets of one size, each with its context first and its queries after.
struct TokenBatch {
  at::Tensor states;            ///< Sets by rows by width.
  at::Tensor coordinates = {};  ///< Sets by rows by the shape's coordinates, if it has any.
  std::int64_t context = 0;
};

/// The states of the queries after the last block, and before them those of the context if
/// `finish_context`.
[[nodiscard]] at::Tensor apply_transformer(const Parameters& parameters, const std::string& name,
                                           const TransformerShape& shape, const TokenBatch& tokens,
                                           bool finish_context = false);

}  // namespace posterity
