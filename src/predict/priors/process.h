// A Gaussian process with mean zero and given hyper-parameters.
#pragma once

#include <span>
#include <vector>

#include "kernels/processes.h"
#include "posterity/function_priors.h"

namespace posterity {

struct Process {
  Correlation correlation = Correlation::squared_exponential;
  std::vector<double> lengths;
  double variance = 1;
  double noise_variance = 0;

  [[nodiscard]] Covariance covariance() const { return {correlation, variance, lengths}; }
};

[[nodiscard]] Process process_of(const GpPrior& prior, Index columns);
[[nodiscard]] Process draw_process(const GpHyperPrior& prior, Index columns, Random& random);

/// Inputs uniform on the unit cube, and their noisy targets.
[[nodiscard]] DataSet sample(const Process& process, Index rows, Random& random);

/// The layout of the kernels: inputs by points, with zeros up to a whole block of points.
[[nodiscard]] Matrix as_points(MatrixView rows);

/// Makes the upper triangle of `factor` the U for which U^T U is the covariance of the targets at
/// the first `count` points. The padding gets an identity block, and no gradients. `factor` and
/// `gradients`, which may be null, are points by points. Returns false if rounding defeats it.
[[nodiscard]] bool factor_targets(const Process& process, MatrixView points, Index count,
                                  Matrix& factor, Matrix* gradients = nullptr);

/// Throws the InputError for a failure of `factor_targets`.
[[noreturn]] void refuse_singular(const Process& process);

}  // namespace posterity
