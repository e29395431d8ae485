#include "posterity/posthoc/module.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>
#include <torch/nn/module.h>

#include "posterity/posthoc/laplace.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

at::Tensor normal(at::IntArrayRef shape, std::uint64_t seed) {
  return standard_normal(shape, generator_from(seed), at::kDouble);
}

/// Linear in its parameters. `offset` goes through a list and no layer.
struct Regression : torch::nn::Module {
  at::Tensor weight = register_parameter("weight", normal({1, 3}, 1));
  at::Tensor offset = register_parameter("offset", normal({1}, 2));
  at::Tensor mean = register_buffer("mean", at::zeros({3}, at::kDouble));
  at::Tensor variance = register_buffer("variance", at::ones({3}, at::kDouble));

  at::Tensor forward(const at::Tensor& x) {
    const at::Tensor scaled = at::batch_norm(x, {}, {}, mean, variance, is_training(), 0.1, 1e-30, false);
    return at::linear(scaled, weight) + at::cat({offset});
  }
};

TEST(Module, LaplaceOnItIsBayesianLinearRegression) {
  const auto module = std::make_shared<Regression>();
  const at::Tensor x = normal({10, 3}, 3);
  Laplace laplace(network_of(module), {}, {.subset = WeightSubset::all, .structure = Structure::full});
  laplace.fit(batches_of(x, normal({10, 1}, 4), 4));

  const at::Tensor design = at::cat({x, x.new_ones({10, 1})}, 1);
  const at::Tensor precision = design.t().mm(design) + at::eye(4, at::kDouble);
  const at::Tensor expected = design.mm(precision.inverse()).mm(design.t());
  EXPECT_TRUE(laplace.latent(x, Covariance::joint).covariance.allclose(expected, 1e-10, 1e-12));
  // The module's own weight is no part of the fit.
  module->weight.detach().zero_();
  EXPECT_TRUE(laplace.latent(x).mean.flatten().allclose(design.mv(laplace.weight_mean())));
}

TEST(Module, TrainingACopyLeavesItAlone) {
  const auto module = std::make_shared<Regression>();
  module->eval();
  const EvidenceTraining result = train_by_evidence(
      network_of(module), batches_of(normal({10, 3}, 3), normal({10, 1}, 4)), {}, {.epochs = 3});

  EXPECT_FALSE(result.network.weights.parameters[0].equal(module->weight));
  EXPECT_FALSE(result.network.weights.parameters[1].equal(module->offset));
  EXPECT_FALSE(result.network.weights.buffers[0].equal(module->mean));
  EXPECT_TRUE(module->weight.equal(normal({1, 3}, 1)));
  EXPECT_EQ(module->mean.count_nonzero().item<int>(), 0);
  EXPECT_FALSE(module->weight.grad().defined());
  EXPECT_FALSE(module->is_training());
}

}  // namespace
}  // namespace posterity::posthoc
