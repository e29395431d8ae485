// ELLA: linearised Laplace within K directions of weight space, the leading right singular vectors
// W of M rows of the Jacobian. With features F = J W, the covariance is F (lambda I + sum F' H
// F)^-1 F', where H is the likelihood's Hessian in the outputs. All weights count that are not
// frozen.
#pragma once

#include "posterity/posthoc/laplace.h"

namespace posterity::posthoc {

class Linearisation;

struct EllaOptions {
  /// M. Each is a training row with a random output; past the data's size, rows come again with
  /// other outputs, until all are used.
  std::int64_t subsample_size = 2000;
  std::int64_t num_directions = 20;  ///< K. Fewer are kept if the M rows have a lower rank.
  /// By default as low as the evidence asks, or as leaves the data's likelihood near the network's.
  std::optional<double> prior_precision = std::nullopt;
  /// By default the network's error on the data, for each output.
  std::optional<double> sigma_noise = std::nullopt;
  std::uint64_t seed = 1234;
};

struct EllaFitOptions {
  bool balanced = false;  ///< Draws as many rows from each class.
  /// If set, the prior precision becomes this times the number of rows that were read.
  std::optional<double> weight_decay = std::nullopt;
  /// Scored after the first batch, the last, and every `validation_steps`; classification by 512
  /// draws. The first score that is no better ends the fit at the best one.
  std::optional<Batches> validation = std::nullopt;
  std::int64_t validation_steps = 100;
  std::function<void()> after_validation = {};  ///< It may predict, to record other scores.
  OnProgress progress = {};
};

struct EllaHistory {
  std::int64_t rows = 0;  ///< Those that the fit rests on.
  std::vector<double> validation_nll;
  bool stopped_early = false;
};

/// A fit that throws leaves the last one whole.
class Ella : public Posterior {
 public:
  Ella(Network network, Task task, EllaOptions options = {});
  Ella(Network network, const Archive& archive);

  EllaHistory fit(const Batches& data, const EllaFitOptions& options = {});

  /// Needs no further fit.
  void set_hyperparameters(const Hyperparameters& values);
  void set_sigma_noise(double sigma);
  /// Chooses again whatever has not been set, on rows that the network was not trained on.
  void choose_on(const Batches& validation, const OnProgress& progress = {});
  /// Takes the candidate with the lowest negative log likelihood, and returns each one's.
  std::vector<double> tune_on(const Batches& validation, const GridSearch& options = {});

  [[nodiscard]] const EllaOptions& options() const { return options_; }
  [[nodiscard]] double prior_precision() const { return prior_precision_; }
  /// W': K by P, with orthonormal rows.
  [[nodiscard]] const at::Tensor& directions() const;

  [[nodiscard]] std::string method() const override { return "ella"; }
  [[nodiscard]] bool fitted() const override { return curvature_.defined(); }
  [[nodiscard]] at::Tensor noise_variances() const override;
  /// `centred_probit` while the precision is one that a fit chose, and otherwise `probit`.
  [[nodiscard]] Link usual_link() const override;

 private:
  [[nodiscard]] Gaussian compute_latent(const Inputs& inputs, Covariance form) const override;
  [[nodiscard]] at::Tensor compute_probabilities(const Inputs& inputs, Link link,
                                                 const DrawOptions& draws) const override;
  [[nodiscard]] std::int64_t rows_at_once(const Inputs& inputs, Covariance form) const override;
  void store(Archive& archive) const override;

  [[nodiscard]] at::Tensor covariance(const at::Tensor& features, Covariance form) const;
  [[nodiscard]] GridModel grid_model() const;
  /// With a `set` that takes its precision as a factor on the present one.
  [[nodiscard]] GridModel relative_grid_model();
  EllaHistory accumulate(const Batches& data, const EllaFitOptions& options);

  Network network_;
  EllaOptions options_;
  std::shared_ptr<const Linearisation> linearisation_;
  at::Tensor directions_;
  at::Tensor curvature_;  ///< K by K in float64, free of the noise.
  at::Tensor by_output_;  ///< The same with each output divided by its ratio, if there are any.
  double prior_precision_ = 1;
  double sigma_noise_ = 1;
  at::Tensor noise_ratios_;  ///< Each output's noise over that. Undefined if they share it.
};

}  // namespace posterity::posthoc
