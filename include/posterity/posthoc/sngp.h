// The spectral-normalised Gaussian process. A copy of the network loses its last dense layer, whose
// input is h, to a Gaussian process on random features, and is fine-tuned with the norm of every
// hidden dense layer and convolution bounded that is not frozen. So accuracy can change.
//
// The D features are phi = sqrt(2 s / D) cos(Omega h / l + b), with Omega standard normal and b
// uniform. The outputs are phi' beta + bias, with the prior beta ~ N(0, I).
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

class Residuals;
struct Unseen;

/// The weight w of a training row in the precision I + sum of w phi phi', for classification.
enum class SngpWeights {
  shared,     ///< p (1 - p) of the likeliest class, in one matrix for all classes.
  per_class,  ///< p (1 - p) of each class, in a matrix of its own.
  ridge,      ///< 1 / ridge_penalty.
};
constexpr auto words(SngpWeights) { return std::array{"shared", "per_class", "ridge"}; }

struct SngpOptions {
  std::int64_t num_features = 1024;
  /// By default the median distance between the h of training rows. It is multiplied by the root
  /// of `kernel_scale` to give l.
  std::optional<double> length_scale = std::nullopt;
  double kernel_scale = 1;
  /// s: by default the mean square of the network's outputs, with logits centred. The logits'
  /// variance is then lowered as far as keeps the data's likelihood near that of their mean alone.
  std::optional<double> amplitude = std::nullopt;
  bool scale_features = true;  ///< Whether phi has its factor sqrt(2 / D).
  /// By default 0 or, where the noise is chosen too, the mean of each output's targets.
  std::optional<double> output_bias = std::nullopt;
  bool normalise_input = true;  ///< Puts a trained layer norm on h.
  double layer_norm_epsilon = 1e-12;
  /// A hidden weight W, as a matrix with a row for each output, is used as W min(1, bound / |W|).
  /// By default each has its trained norm as its bound, so the fit starts from the network itself.
  std::optional<double> spectral_bound = std::nullopt;
  std::int64_t power_iterations = 1;  ///< In each step. The final norms are exact.
  SngpWeights weights = SngpWeights::shared;
  double ridge_penalty = 1e-3;
  /// For regression. By default each output has its own, from the evidence, and its prior on beta
  /// is in proportion to the network's error on it.
  std::optional<double> noise_std = std::nullopt;
  std::optional<std::string> last_layer_name = std::nullopt;
  std::uint64_t seed = 0;
};

struct SngpFitOptions {
  /// By default until the copy fits the data as well as the network does, and 1,000 at most. More
  /// would train it further than its owner chose to.
  std::optional<std::int64_t> iterations = std::nullopt;
  double rate = 1e-4;
  double weight_decay = 0;  ///< AdamW's, for the hidden layers. Beta has its prior.
  OnProgress progress = {};
};

class Sngp final : public Posterior {
 public:
  Sngp(Network network, Task task, SngpOptions options = {});
  Sngp(const Network& network, const Archive& archive);

  /// Starts beta by regression on the targets, or on the network's logits. Then tunes it and all
  /// parameters that are not frozen, and makes the precision in one exact pass. Returns the losses.
  std::vector<double> fit(const Batches& data, const SngpFitOptions& options = {});

  [[nodiscard]] std::string method() const override { return "sngp"; }
  [[nodiscard]] bool fitted() const override { return roots_.defined(); }
  [[nodiscard]] at::Tensor noise_variances() const override;

  /// B by D.
  [[nodiscard]] at::Tensor features(const Inputs& inputs) const;
  /// The tuned and bounded parameters, by name. The last layer's are as they were, and unused.
  [[nodiscard]] std::map<std::string, at::Tensor> parameters() const;

 protected:
  [[nodiscard]] Gaussian compute_latent(const Inputs& inputs, Covariance form) const override;
  void store(Archive& archive) const override;

 private:
  /// The input of the last layer, and what the network made of it.
  struct Hidden {
    at::Tensor values, outputs;
  };

  [[nodiscard]] Hidden hidden(const Inputs& inputs, const Weights& weights, Mode mode) const;
  [[nodiscard]] at::Tensor normalised(const at::Tensor& hidden) const;
  [[nodiscard]] at::Tensor features_of(const at::Tensor& hidden) const;
  [[nodiscard]] at::Tensor outputs_of(const at::Tensor& features) const;
  /// What phi' beta should be at the labelled rows, beside those rows of `found.values`.
  [[nodiscard]] Batch aims(const Hidden& found, const at::Tensor& targets) const;
  void choose_units(const Residuals& residuals);
  void draw_features(const std::vector<Batch>& sample);
  std::int64_t regress(const Batches& data, const Unseen& unseen, const OnProgress& progress);
  void weigh_classes(const Batches& data, const OnProgress& progress);
  /// The mean loss on these rows of the copy's mean, or of the network, at the present noise.
  [[nodiscard]] double loss_on(const std::vector<Batch>& sample, bool of_network) const;
  std::vector<double> fit_afresh(const Batches& data, const SngpFitOptions& options);

  Network source_, network_;  ///< The caller's, and as it was when the fit began.
  SngpOptions options_;
  Weights weights_;
  std::size_t head_ = 0;             ///< The position of the last layer's weight.
  at::Tensor gain_, shift_;          ///< Of the layer norm.
  at::Tensor frequencies_, phases_;  ///< Omega' / l and b.
  double feature_scale_ = 1;
  at::Tensor beta_;           ///< D by C.
  at::Tensor roots_;          ///< The precisions' Cholesky factors: 1 or C, by D by D.
  at::Tensor bias_, scales_;  ///< The outputs are phi' beta scales + bias: 1 or C values each.
  at::Tensor noise_variances_;
};

}  // namespace posterity::posthoc
