// The posterior of a warped Gaussian process's hyper-parameters, given the trials.
#pragma once

#include "predict/priors/process.h"
#include "predict/reference/inference.h"
#include "predict/suggest/surrogate.h"

namespace posterity::suggestion {

using inference::Vector;

/// A rising function of a loss u from 0 to 1, whose slope at the best result is 1. It takes
/// w = ln(1 + bend u) / bend, and then (exp(stretch w) - 1) / stretch, which goes on straight
/// beyond the results. This is the family of Box and Cox: logarithms, powers, exponentials and
/// their mirror images.
struct LossWarp {
  double bend = 0;  ///< Above -1.
  double stretch = 0;

  [[nodiscard]] double bent(double u) const { return bend == 0 ? u : std::log1p(bend * u) / bend; }
  [[nodiscard]] double stretched(double w) const {
    return stretch == 0 ? w : std::expm1(stretch * w) / stretch;
  }
  /// Infinite beyond the logarithm's pole.
  [[nodiscard]] double operator()(double u) const;
  [[nodiscard]] double inverse(double z) const;
};

/// The warped losses are mean + sd f, where f has the covariance of `process`, of variance 1.
struct WarpedProcess {
  Process process;
  LossWarp warp;
  double mean = 0;
  double sd = 1;
};

/// The logarithm of the noise's variance, as a share of the function's, is normal under the prior.
struct NoisePrior {
  double usual;
  double log_sd;
};
/// For a computed objective, which mostly has none. Three standard deviations reach as much noise
/// as signal.
inline constexpr NoisePrior slight_noise{1e-6, 4.5};
/// For a measured one: two standard deviations reach from a fifth of the signal's spread to ten
/// times it.
inline constexpr NoisePrior ample_noise{2, 2};

/// A density over parameters that are independent standard normals under the prior: one for each
/// dimension's length, then those for all lengths together, the noise, the bend and the stretch.
/// The mean and the variance take their most likely values, which have a closed form.
class Evidence {
 public:
  Evidence(const Space& space, const Observations& observations, Correlation correlation,
           NoisePrior noise = slight_noise);

  [[nodiscard]] Index size() const { return std::ssize(space_->dimensions()) + 4; }
  /// Up to a constant. It is minus infinity where rounding defeats it. `gradient` may be null.
  [[nodiscard]] double log_density(const Vector& position, Vector* gradient);
  /// That of the last finite `log_density`.
  [[nodiscard]] const WarpedProcess& model() const { return model_; }

 private:
  void place(const Vector& position);
  void add_gradient(Vector& gradient);

  const Space* space_;
  NoisePrior noise_;
  Matrix points_;
  Vector losses_;
  double most_log_bend_;  ///< Limits of ln(1 + bend).
  double least_log_bend_;
  WarpedProcess model_;
  Vector slopes_;  ///< Of each log length, the noise and the bend, in their own parameters.
  Vector bent_;
  Vector warped_;
  Vector white_;
  Vector white_ones_;
  Matrix factor_;
  Matrix gradients_;
  Matrix root_;
  Matrix inverse_;
};

}  // namespace posterity::suggestion
