// Inference in Gaussian processes.
#pragma once

#include "predict/posterior.h"
#include "predict/priors/process.h"
#include "predict/reference/inference.h"

namespace posterity::inference {

/// What the prior's density is taken in. The maximum depends on this, and the posterior does not.
enum class Measure : std::uint8_t { logarithms, values };

/// The joint density of the targets and the hyper-parameters, as a function of the logs of each
/// length and then of the signal's variance.
class HyperTarget final : public Target {
 public:
  HyperTarget(const GpHyperPrior& prior, const DataSet& known, Measure measure);

  [[nodiscard]] std::unique_ptr<Target> clone() const override;
  [[nodiscard]] double evaluate(const Vector& position, Vector& gradient) override;
  [[nodiscard]] Vector draw_from_prior(Random& random) const override;
  [[nodiscard]] Vector log_prior_means() const;

 private:
  GpHyperPrior prior_;
  Measure measure_;
  Matrix points_;
  Vector targets_;
  Matrix factor_;
  Matrix gradients_;
  Matrix root_;
  Matrix inverse_;
};

/// The process at a position of `HyperTarget`.
[[nodiscard]] Process process_at(const GpHyperPrior& prior, std::span<const double> position);

/// Predicts with an equal mixture of the processes, each conditioned on the known rows.
/// With one process, its diagnostics hold the log evidence.
[[nodiscard]] std::unique_ptr<Posterior> condition(std::vector<Process> processes,
                                                   const DataSet& known);

}  // namespace posterity::inference
