#include "posterity/posthoc/module.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>
#include <torch/nn/module.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include "posterity/posthoc/ella.h"
#include "posterity/posthoc/laplace.h"
#include "posterity/posthoc/valla.h"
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
    const at::Tensor scaled =
        at::batch_norm(x, {}, {}, mean, variance, is_training(), 0.1, 1e-30, false);
    return at::linear(scaled, weight) + at::cat({offset});
  }
};

TEST(Module, LaplaceOnItIsBayesianLinearRegression) {
  const auto module = std::make_shared<Regression>();
  const at::Tensor x = normal({10, 3}, 3);
  Laplace laplace(network_of(module), {},
                  {.subset = WeightSubset::all, .structure = Structure::full});
  laplace.set_prior_precision(at::ones({1}));
  laplace.set_sigma_noise(1);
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

TEST(Module, AFrozenPartStaysInEvaluationMode) {
  struct Headed : torch::nn::Module {
    std::shared_ptr<Regression> body = register_module("body", std::make_shared<Regression>());
    at::Tensor gain = register_parameter("gain", normal({1}, 5));
    at::Tensor forward(const at::Tensor& x) { return body->forward(x) * gain; }
  };
  const auto module = std::make_shared<Headed>();
  for (const at::Tensor& parameter : module->body->parameters()) parameter.requires_grad_(false);
  const EvidenceTraining result = train_by_evidence(
      network_of(module), batches_of(normal({10, 3}, 3), normal({10, 1}, 4)), {}, {.epochs = 2});

  EXPECT_FALSE(result.network.weights.parameters[0].equal(module->gain));
  EXPECT_TRUE(result.network.weights.buffers[0].equal(module->body->mean));
}

/// libtorch's own layers. Its dense layer takes another path over tokens, and without a bias.
struct Stock : torch::nn::Module {
  torch::nn::Conv1d convolution = register_module("convolution", torch::nn::Conv1d(1, 2, 2));
  torch::nn::Linear tokens = register_module("tokens", torch::nn::Linear(3, 2));
  torch::nn::Linear plain =
      register_module("plain", torch::nn::Linear(torch::nn::LinearOptions(4, 5).bias(false)));
  torch::nn::Linear head = register_module("head", torch::nn::Linear(5, 3));

  Stock() {
    std::uint64_t seed = 10;
    for (const at::Tensor& each : parameters()) each.set_data(normal(each.sizes(), ++seed) / 2);
  }

  at::Tensor forward(const at::Tensor& x) {
    return head(plain(tokens(convolution(x).tanh()).tanh().flatten(1)).tanh());
  }
};

class StockModule : public testing::Test {
 public:
  StockModule() {
    twin.forward = [](const Inputs& inputs, const Weights& weights, Mode) {
      const std::vector<at::Tensor>& w = weights.parameters;
      const at::Tensor mixed = at::linear(at::conv1d(inputs.x, w[0], w[1]).tanh(), w[2], w[3]);
      return at::linear(at::linear(mixed.tanh().flatten(1), w[4]).tanh(), w[5], w[6]);
    };
  }

  void expect_alike(const Posterior& one, const Posterior& other) const {
    const auto [mean, covariance] = one.latent(x);
    EXPECT_TRUE(mean.allclose(module->forward(x), 1e-12, 1e-14));
    EXPECT_TRUE(covariance.allclose(other.latent(x).covariance, 1e-9, 1e-12));
  }

  std::shared_ptr<Stock> module = std::make_shared<Stock>();
  Network network = network_of(module);
  Network twin = network;  ///< The same function, by the operators that Python's layers call.
  at::Tensor x = normal({12, 1, 4}, 3);
  Batches data = batches_of(x, normal({12, 3}, 4).argmax(1), 5);
  Task task{.likelihood = Likelihood::classification};
};

TEST_F(StockModule, GetsKroneckerFactorsAndALastLayer) {
  for (const LaplaceOptions& options :
       {LaplaceOptions{}, LaplaceOptions{.subset = WeightSubset::all},
        LaplaceOptions{.last_layer_name = "tokens"}}) {
    Laplace one(network, task, options);
    Laplace other(twin, task, options);
    one.fit(data);
    other.fit(data);
    EXPECT_EQ(one.num_tensors(), options.subset == WeightSubset::all ? 7 : 2);
    expect_alike(one, other);
    expect_alike(Laplace(network, one.archive()), other);
  }
}

TEST_F(StockModule, WorksWithEllaAndValla) {
  std::vector<Ella> ellas;
  std::vector<Valla> vallas;
  for (const Network& each : {network, twin}) {
    ellas.emplace_back(each, task, EllaOptions{.subsample_size = 10, .num_directions = 4})
        .fit(data);
    vallas.emplace_back(each, task, VallaOptions{.sparse = {.num_inducing = 3}})
        .fit(data, {.iterations = 3});
  }
  expect_alike(ellas[0], ellas[1]);
  expect_alike(vallas[0], vallas[1]);
}

}  // namespace
}  // namespace posterity::posthoc
