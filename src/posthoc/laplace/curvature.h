// The curvature H of the loss in each structure, kept in float64 and free of noise and prior.
#pragma once

#include <memory>

#include "posthoc/laplace/linearisation.h"

namespace posterity::posthoc {

/// What makes the posterior precision scale H + diag(precision). Both are float64.
struct Prior {
  at::Tensor precision;  ///< One value, or one for each block, or for each parameter.
  at::Tensor scale;      ///< 1 / (temperature sigma^2), or sigma^4 for the empirical Fisher.
  std::vector<BlockShape> shapes;

  [[nodiscard]] bool is_scalar() const { return precision.numel() == 1; }
  /// One value, or one for each of the block's parameters.
  [[nodiscard]] at::Tensor of_block(std::size_t index) const;
  [[nodiscard]] at::Tensor by_parameter() const;
};

/// The methods that a structure lacks throw InputError.
class Curvature {
 public:
  virtual ~Curvature() = default;

  /// Adds J'J. The directions of J are a root of the loss's Hessian in the outputs.
  virtual void add(const Jacobian& jacobian);
  /// Called after the last `add`.
  virtual void finish() {}
  virtual void store(Archive& archive) const = 0;

  /// Of the posterior precision to the prior's. Differentiable in the prior.
  [[nodiscard]] virtual at::Tensor log_det_ratio(const Prior& prior) const = 0;
  /// For each of the prior's precisions, how many parameters under it the data determine: minus
  /// the derivative of that in the precision's logarithm.
  [[nodiscard]] virtual at::Tensor effective_parameters(const Prior& prior) const;
  /// The evidence's other term, for weights that lie `offset` from the prior mean.
  [[nodiscard]] virtual at::Tensor scatter(const Prior& prior, const at::Tensor& offset) const;

  /// Factorises the posterior precision for the methods below.
  virtual void condition(const Prior& prior) = 0;
  /// J is of each output or has shared directions, and has positions only for `kron`.
  [[nodiscard]] virtual at::Tensor covariance(const Jacobian& jacobian, Covariance form) const = 0;
  /// J with that part of `covariance` done which no prior changes.
  [[nodiscard]] virtual Jacobian prepared(const Jacobian& jacobian) const { return jacobian; }
  /// Turns R by P standard normal numbers into draws about zero.
  [[nodiscard]] virtual at::Tensor colour(const at::Tensor& noise) const;
  /// v' (posterior precision) v for R by P vectors in float64.
  [[nodiscard]] virtual at::Tensor squared_norm(const at::Tensor& vectors) const;
  [[nodiscard]] virtual at::Tensor precision_matrix() const;
  [[nodiscard]] virtual at::Tensor covariance_matrix() const;
  [[nodiscard]] virtual KroneckerMatrix kronecker_precision() const;
};

// Each starts from what an archive holds, or without one from zero.

[[nodiscard]] std::unique_ptr<Curvature> kronecker_curvature(const Linearisation& model,
                                                             const LaplaceOptions& options,
                                                             const Archive* stored);
/// Both read the entry "curvature": P by P, or P.
[[nodiscard]] std::unique_ptr<Curvature> full_curvature(const Linearisation& model,
                                                        const Archive* stored);
[[nodiscard]] std::unique_ptr<Curvature> diagonal_curvature(const Linearisation& model,
                                                            const Archive* stored);
/// Reads "eigenvalues" (R) and "eigenvectors" (R by P).
[[nodiscard]] std::unique_ptr<Curvature> low_rank_curvature(const Linearisation& model,
                                                            const Archive& stored);

/// From the Jacobian of each output at a `share` of the data's rows, and their checked targets.
/// `ratios` are those of the outputs' noises, if they differ.
[[nodiscard]] std::unique_ptr<Curvature> process_curvature(const Jacobian& rows,
                                                           const at::Tensor& targets, double share,
                                                           const at::Tensor& ratios,
                                                           bool independent_outputs);
[[nodiscard]] std::unique_ptr<Curvature> process_curvature(const Linearisation& model,
                                                           const Archive& stored,
                                                           const at::Tensor& ratios);

/// Splits P values into the variances that `covariance_of` takes.
[[nodiscard]] std::vector<at::Tensor> variances_by_block(const at::Tensor& values,
                                                         const Jacobian& jacobian);

}  // namespace posterity::posthoc
