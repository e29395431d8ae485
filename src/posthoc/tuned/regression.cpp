#include "posthoc/tuned/regression.h"

#include <ATen/ops/linalg_eigh.h>

namespace posterity::posthoc {

void Regression::add(const at::Tensor& features, const at::Tensor& targets) {
  if (!gram.defined()) {
    gram = features.new_zeros({features.size(1), features.size(1)});
    moments = features.new_zeros({features.size(1), targets.size(1)});
    squares = features.new_zeros({targets.size(1)});
  }
  gram.addmm_(features.t(), features);
  moments.addmm_(features.t(), targets);
  squares.add_(targets.square().sum(0));
  rows += features.size(0);
}

at::Tensor Regression::likeliest_noises() const {
  const auto [found, vectors] = at::linalg_eigh(gram);
  const at::Tensor values = found.clamp_min(0);
  const at::Tensor power = vectors.t().mm(moments).square();
  const at::Tensor start = squares.div(rows).where(squares.gt(0), 1);
  at::Tensor noises = start;
  for (int i = 0; i < 100; ++i) {
    const at::Tensor noise = noises.mean();
    const at::Tensor total = values.add(noise);
    const at::Tensor explained = power.t().mv(total.add(noise).div(total.square()));
    const double free = static_cast<double>(rows) - values.div(total).sum().item<double>();
    noises = squares.sub(explained).div(free).maximum(start.mul(1e-8));
  }
  return noises;
}

}  // namespace posterity::posthoc
