// Mean-field variational inference from a trained network. Each weight and bias of its dense,
// convolution and batch-norm layers gets an independent normal distribution. The rest stay fixed,
// as do frozen ones unless all are frozen.
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

class Residuals;

struct MfviOptions {
  /// The prior is N(0, 1 / prior_precision). By default it lies about the trained weights, and is
  /// as wide as they are large; the fit then ends as narrow as is needed to keep the data's
  /// likelihood near the network's own.
  std::optional<double> prior_precision = std::nullopt;
  /// The draws of the weights behind `latent` and `predict`, which are the same in every call.
  std::int64_t num_samples = 20;
  /// Where the noise starts. By default each output has its own, from the network's error.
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
  /// By default 1e-4, which under the default prior is in units of the prior's deviation.
  std::optional<double> mean_rate = std::nullopt;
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
  /// and exp(-5), or under the default prior e times that share of its own. Returns that loss at
  /// each step.
  std::vector<double> fit(const Batches& data, const MfviFitOptions& options = {});

  [[nodiscard]] std::string method() const override { return "mfvi"; }
  [[nodiscard]] bool fitted() const override { return log_noise_.defined(); }
  [[nodiscard]] at::Tensor noise_variances() const override;
  [[nodiscard]] Link usual_link() const override { return Link::mc; }
  [[nodiscard]] const MfviOptions& options() const { return options_; }

  /// The mean and standard deviation of each parameter that has a distribution, by name.
  [[nodiscard]] std::map<std::string, std::pair<at::Tensor, at::Tensor>> distributions() const;

 protected:
  [[nodiscard]] Gaussian compute_latent(const Inputs& inputs, Covariance form) const override;
  [[nodiscard]] at::Tensor draw_latent(const Inputs& inputs,
                                       const DrawOptions& options) const override;
  void store(Archive& archive) const override;

 private:
  /// The prior's standard deviations, by the parameter's position.
  using Deviations = std::map<std::size_t, at::Tensor>;

  Deviations initialise(const Inputs& example, const Residuals& residuals);
  std::vector<double> train(const Batches& data, std::int64_t rows, const Deviations& prior,
                            const MfviFitOptions& options);
  void shrink_until_harmless(const Batches& data, const Residuals& before);
  /// The draws of the outputs behind `latent`.
  [[nodiscard]] at::Tensor fixed_draws(const Inputs& inputs) const;

  Network source_, network_;  ///< The caller's, and as it was when the fit began.
  MfviOptions options_;
  Weights means_;
  std::map<std::size_t, at::Tensor> log_scales_;  ///< By the parameter's position.
  at::Tensor log_noise_;
};

}  // namespace posterity::posthoc
