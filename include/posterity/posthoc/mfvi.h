// Mean-field variational inference from a trained network. Each weight and bias of its dense,
// convolution and batch-norm layers gets an independent normal distribution; the rest stay fixed.
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

struct MfviOptions {
  double prior_precision = 1;  ///< The prior is N(0, 1 / prior_precision).
  /// The draws of the weights behind `latent` and `predict`, which are the same in every call.
  std::int64_t num_samples = 20;
  /// Where the noise starts: by default at the network's error on the training data.
  std::optional<double> noise_std = std::nullopt;
  /// Keeps the means at the trained weights, and the network in evaluation mode. Otherwise the
  /// means of those that are not frozen are tuned, in training mode.
  bool fixed_means = false;
  std::uint64_t seed = 0;
};

enum class MfviOptimiser {
  adam,
  sgd,  ///< With Nesterov momentum of 0.9. The noise still moves by Adam.
};
constexpr auto words(MfviOptimiser) { return std::array{"adam", "sgd"}; }

struct MfviFitOptions {
  std::int64_t iterations = 1000;
  MfviOptimiser optimiser = MfviOptimiser::adam;
  double mean_rate = 1e-4;
  double scale_rate = 3e-3;  ///< For the logarithms of the standard deviations.
  double noise_rate = 3e-3;
  OnProgress progress = {};
};

/// Draws that are not joint, which Link::mc averages, come by Flipout: each row has its own
/// weights. Joint ones share the weights among the rows.
class Mfvi final : public Posterior {
 public:
  Mfvi(Network network, Task task, const MfviOptions& options = {});
  Mfvi(const Network& network, const Archive& archive);

  /// Minimises the mean NLL under Flipout plus KL / N, from standard deviations between exp(-6)
  /// and exp(-5). Returns that loss at each step.
  std::vector<double> fit(const Batches& data, const MfviFitOptions& options = {});

  [[nodiscard]] std::string method() const override { return "mfvi"; }
  [[nodiscard]] bool fitted() const override { return log_noise_.defined(); }
  [[nodiscard]] double noise_variance() const override;
  [[nodiscard]] const MfviOptions& options() const { return options_; }

  /// The mean and standard deviation of each parameter that has a distribution, by name.
  [[nodiscard]] std::map<std::string, std::pair<at::Tensor, at::Tensor>> distributions() const;

 protected:
  [[nodiscard]] Gaussian compute_latent(const Inputs& inputs, Covariance form) const override;
  [[nodiscard]] at::Tensor draw_latent(const Inputs& inputs,
                                       const DrawOptions& options) const override;
  void store(Archive& archive) const override;

 private:
  std::int64_t initialise(const Batches& data);
  std::vector<double> train(const Batches& data, std::int64_t rows, const MfviFitOptions& options);

  Network source_, network_;  ///< The caller's, and as it was when the fit began.
  MfviOptions options_;
  Weights means_;
  std::map<std::size_t, at::Tensor> log_scales_;  ///< By the parameter's position.
  at::Tensor log_noise_;
};

}  // namespace posterity::posthoc
