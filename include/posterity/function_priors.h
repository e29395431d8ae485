// The priors over functions that the `gp`, `gp-hyper`, `bnn` and `objective` models learned from.
#pragma once

#include <cstdint>

#include "posterity/predict.h"

namespace posterity {

/// Inputs uniform on the unit cube, and a Gaussian process with mean zero and the kernel
/// variance * exp(-r^2 / (2 length^2)).
struct GpPrior {
  double length = 0.6;
  double variance = 1;
  double noise_variance = 1e-4;
};

/// Inputs uniform on the unit cube, and a Gaussian process with mean zero and a Matern 5/2 kernel.
/// Each input's length and the signal's variance have Gamma(shape, rate) priors. The paper's
/// Gamma(1e-4, 1) noise variance is below 1e-4 in 99.9% of draws, so it is fixed there.
struct GpHyperPrior {
  double length_shape = 3;
  double length_rate = 6;
  double variance_shape = 2;
  double variance_rate = 0.15;
  double noise_variance = 1e-4;
};

/// `linear` is the network of the paper's code, and amounts to logistic regression.
enum class Activation : std::uint8_t { tanh, linear };

/// Standard normal inputs, one hidden layer and two logits, with standard normal weights and
/// biases. The class is drawn from the logits' softmax.
struct BnnPrior {
  int hidden = 5;
  Activation activation = Activation::tanh;
};

/// Trials of a function that is being maximised on the unit cube: a Gaussian process with unknown
/// lengths and irrelevant inputs, sometimes on a bowl, then warped and given noise. Later trials
/// gather about the best earlier one.
struct ObjectivePrior {};

[[nodiscard]] DataSet sample(const GpPrior& prior, Index rows, Index columns, Random& random);
[[nodiscard]] DataSet sample(const GpHyperPrior& prior, Index rows, Index columns, Random& random);
[[nodiscard]] DataSet sample(const BnnPrior& prior, Index rows, Index columns, Random& random);
[[nodiscard]] DataSet sample(const ObjectivePrior& prior, Index rows, Index columns,
                             Random& random);

}  // namespace posterity
