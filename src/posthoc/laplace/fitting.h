// The passes over the data that find the curvature.
#pragma once

#include <mutex>

#include "posthoc/laplace/curvature.h"
#include "posthoc/residuals.h"

namespace posterity::posthoc {

/// The loss that a curvature belongs to.
struct Loss {
  Likelihood likelihood = Likelihood::regression;
  at::Tensor ratios = {};  ///< Each output's error is divided by its own. Undefined for ones.

  /// As `summed_loss`.
  [[nodiscard]] at::Tensor summed(const at::Tensor& outputs, const at::Tensor& targets) const;
  /// The directions whose outer products sum to its Hessian in the outputs.
  [[nodiscard]] Directions hessian_root(const at::Tensor& outputs) const;
};

struct Fitted {
  std::unique_ptr<Curvature> curvature;
  double loss = 0;        ///< Over `rows` rows, which for `gp` are the chosen ones.
  std::int64_t rows = 0;  ///< Labelled rows or tokens.

  void store(Archive& archive) const;
  [[nodiscard]] Archive archive() const;
};

struct CurvatureFit {
  const Batches& data;
  Loss loss;
  const Archive* earlier = nullptr;  ///< What is added to.
  Residuals* residuals = nullptr;    ///< Is shown every row once.
  OnProgress progress = {};
};

/// Refuses at once what the memory cannot hold.
[[nodiscard]] Fitted fit_curvature(const Linearisation& model, const LaplaceOptions& options,
                                   const CurvatureFit& fit);
/// Zero, as for no data.
[[nodiscard]] Fitted empty_curvature(const Linearisation& model, const LaplaceOptions& options);
[[nodiscard]] Fitted stored_curvature(const Linearisation& model, const LaplaceOptions& options,
                                      const Archive& archive, const at::Tensor& ratios = {});

struct Laplace::Fit {
  Fit(Linearisation linearised, Fitted fitted)
      : model(std::move(linearised)), mean(model.values()), plain(std::move(fitted)) {}

  /// Throws InputError if the structure cannot take a precision of that size.
  [[nodiscard]] Prior prior(const at::Tensor& precision, const at::Tensor& sigma,
                            const Laplace& laplace) const;

  Linearisation model;
  at::Tensor mean;  ///< The selected weights, or without data the prior's mean.
  Fitted plain;     ///< For a noise that the outputs share.
  /// For noises in these ratios. Both are kept, so that one noise may still be set for all.
  std::optional<Fitted> by_output;
  at::Tensor ratios;
  /// A fit in format 1 keeps its answers: there the empirical Fisher is divided by sigma^2, and the
  /// likelihood's normaliser is free of the temperature.
  bool first_format = false;
  std::mutex conditioning;
  bool conditioned = false;
};

}  // namespace posterity::posthoc
