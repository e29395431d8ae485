// The passes over the data that find the curvature.
#pragma once

#include <mutex>

#include "posthoc/laplace/curvature.h"

namespace posterity::posthoc {

/// The negative log likelihood at unit noise, less its constant, summed over the rows.
[[nodiscard]] at::Tensor summed_loss(const at::Tensor& outputs, const at::Tensor& targets,
                                     Likelihood likelihood);

/// The directions whose outer products sum to the loss's Hessian in the outputs.
[[nodiscard]] Directions hessian_root(const at::Tensor& outputs, Likelihood likelihood);

struct Fitted {
  std::unique_ptr<Curvature> curvature;
  double loss = 0;  ///< Over `rows` rows, which for `gp` are the chosen ones.
  std::int64_t rows = 0;
};

/// Refuses at once what the memory cannot hold. Adds to `earlier`, an archive, if there is one.
[[nodiscard]] Fitted fit_curvature(const Linearisation& model, const Batches& data,
                                   Likelihood likelihood, const LaplaceOptions& options,
                                   const Archive* earlier, const OnProgress& progress);

[[nodiscard]] Fitted stored_curvature(const Linearisation& model, const LaplaceOptions& options,
                                      const Archive& archive);

struct Laplace::Fit : Fitted {
  Fit(Linearisation linearised, Fitted fitted)
      : Fitted(std::move(fitted)), model(std::move(linearised)) {}

  /// Throws InputError if the structure cannot take a precision of that size.
  [[nodiscard]] Prior prior(const at::Tensor& precision, const at::Tensor& sigma,
                            const LaplaceOptions& options) const;

  Linearisation model;
  std::mutex conditioning;
  bool conditioned = false;
};

}  // namespace posterity::posthoc
