#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <fmt/format.h>

#include "posterity/posthoc/kronecker.h"
#include "posthoc/checks.h"

namespace posterity::posthoc {
namespace {

/// left x right', where an undefined one is the identity.
at::Tensor between(const at::Tensor& left, at::Tensor x, const at::Tensor& right) {
  if (left.defined()) x = left.matmul(x);
  return right.defined() ? x.matmul(right.t()) : x;
}

template <class Change>
at::Tensor if_defined(const at::Tensor& vectors, Change change) {
  return vectors.defined() ? (vectors.*change)() : vectors;
}

std::int64_t size_of(const KroneckerMatrix& matrix) {
  std::int64_t size = 0;
  for (const KroneckerBlock& block : matrix.blocks) size += block.values.numel();
  return size;
}

}  // namespace

at::Tensor KroneckerMatrix::times(const at::Tensor& vectors, double exponent) const {
  if (vectors.dim() == 0 || vectors.size(-1) != size_of(*this)) {
    throw InputError(fmt::format("Expected vectors of {} parameters.", size_of(*this)));
  }
  std::vector<at::Tensor> parts;
  std::int64_t offset = 0;
  for (const auto& [left, right, values] : blocks) {
    const at::Tensor own = vectors.narrow(-1, offset, values.numel())
                               .to(values.options())
                               .unflatten(-1, values.sizes());
    offset += values.numel();
    const at::Tensor turned =
        between(if_defined(left, &at::Tensor::t), own, if_defined(right, &at::Tensor::t));
    parts.push_back(between(left, turned * values.pow(exponent), right).flatten(-2));
  }
  return at::cat(parts, -1);
}

at::Tensor KroneckerMatrix::diagonal(double exponent) const {
  std::vector<at::Tensor> parts;
  parts.reserve(blocks.size());
  for (const auto& [left, right, values] : blocks) {
    parts.push_back(between(if_defined(left, &at::Tensor::square), values.pow(exponent),
                            if_defined(right, &at::Tensor::square))
                        .flatten());
  }
  return at::cat(parts);
}

at::Tensor KroneckerMatrix::dense(double exponent) const {
  const at::Tensor& like = blocks.at(0).values;
  const std::int64_t size = size_of(*this);
  require_memory(4.0 * size * size * like.itemsize(), like.device(),
                 fmt::format("A matrix over {} parameters", size),
                 "Take its diagonal, or its products with vectors.");
  return times(at::eye(size, like.options()), exponent);
}

at::Tensor KroneckerMatrix::log_det() const {
  at::Tensor total = blocks.at(0).values.new_zeros({});
  for (const KroneckerBlock& block : blocks) total = total + block.values.log().sum();
  return total;
}

}  // namespace posterity::posthoc
