// The sparse Gaussian process with a fixed mean that VaLLA and FMGP share. They differ in kernel.
//
// There are M inducing inputs Z, each tied to one output, and a free lower-triangular factor L.
// With R = I + L' K_ZZ L and Q = L R^-1 L', the covariance at x is K_xx - K_xZ Q K_Zx. Only R is
// factorised. Its eigenvalues are at least 1, so it needs no jitter.
#pragma once

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

class Residuals;

enum class InducingStart {
  kmeans,  ///< Ten Lloyd iterations from random rows, for each class or output in turn.
  random,  ///< Training rows, each tied to its class or else to the outputs in turn.
};
constexpr auto words(InducingStart) { return std::array{"kmeans", "random"}; }

struct Inducing {
  Inputs locations;    ///< M rows. Floating-point tensors are trained.
  at::Tensor classes;  ///< The output of each row. It is not trained.
};

struct SparseOptions {
  /// By default k-means, or random rows if the inputs are whole numbers.
  std::optional<InducingStart> start = std::nullopt;
  /// Fewer are made if the data has too few rows.
  std::int64_t num_inducing = 100;
  /// Overrides the two above. With one output, `classes` may be left undefined.
  std::optional<Inducing> inducing = std::nullopt;
  /// Where the noise starts, which the outputs then share. By default each has its own, from the
  /// network's error on the data.
  std::optional<double> noise_variance = std::nullopt;
  /// Regression maximises log E[p(y | f)^alpha] / alpha: at 1, the predictive log density.
  double alpha = 1;
  std::uint64_t seed = 0;
};

struct SparseFitOptions {
  std::int64_t iterations = 1000;  ///< Steps of Adam, each on one batch.
  double rate = 1e-2;
  /// The rate is multiplied by `decay` every `decay_steps` steps, or else every pass.
  double decay = 1;
  std::optional<std::int64_t> decay_steps = std::nullopt;
  /// Scored at the start, at the end and every `validation_steps` steps.
  std::optional<Batches> validation = std::nullopt;
  std::int64_t validation_steps = 100;
  std::function<void()> after_validation = {};  ///< It may predict, to record other scores.
  bool resume = false;                          ///< Go on from an earlier fit, if there is one.
  OnProgress progress = {};
};

struct SparseHistory {
  std::vector<double> losses;
  std::vector<double> validation_nll;
  bool stopped_early = false;
};

/// A kernel between B rows and the inducing points.
struct KernelTerms {
  at::Tensor mean;      ///< B by C: the network's outputs. Results take its type.
  at::Tensor prior;     ///< K_xx, in the form that was asked for.
  at::Tensor cross;     ///< K_xZ: B by C by M.
  at::Tensor inducing;  ///< K_ZZ: M by M.
};

class SparseGp : public Posterior {
 public:
  [[nodiscard]] bool fitted() const override { return factor_.defined(); }
  [[nodiscard]] at::Tensor noise_variances() const override;

  [[nodiscard]] const Inducing& inducing() const;
  /// L, in float64.
  [[nodiscard]] const at::Tensor& factor() const;
  /// Reads the lower triangle. A fit of 0 iterations makes the rest of the state.
  void set_factor(const at::Tensor& factor);

  /// What fitting minimises, estimated from one batch of a data set of `total_rows`.
  [[nodiscard]] at::Tensor loss(const Batch& batch, std::int64_t total_rows) const;

 protected:
  enum class Validation {
    recorded,  ///< Classification is scored by the probit link.
    stopping,  ///< By 2,048 draws. The first score that is no better restores the best state.
  };

  SparseGp(Task task, SparseOptions options);
  SparseGp(const Archive& archive, std::string_view method, at::Device device);

  [[nodiscard]] const SparseOptions& sparse_options() const { return options_; }

  struct Start {
    /// A second process with the same covariance and a learnt mean, which makes the kernel explain
    /// the data too and is never used to predict.
    bool surrogate = false;
    /// The user has left the kernel's scale open. L, the points and the surrogate then start and
    /// move in the data's units, and a fit ends with `shrink_until_harmless`. Otherwise L is I.
    bool chooses_scale = false;
  };
  /// Begins afresh.
  void start(Inducing inducing, const Residuals& residuals, Start how);
  [[nodiscard]] bool chooses_scale() const { return chooses_scale_; }
  /// Scales the kernel so that its variance at these rows is, on average over the outputs,
  /// `wanted`.
  void set_prior_variance(const Inputs& rows, const at::Tensor& wanted);
  /// Where that starts for regression: at the targets' variance, within reach of the noise.
  [[nodiscard]] static at::Tensor signal_variance(const Residuals& residuals);
  /// Scales the covariance down until the data's likelihood is near the network's own.
  void shrink_until_harmless(const Batches& data);
  SparseHistory train(const Batches& data, const SparseFitOptions& options, Validation validation);

  /// Differentiable in `inducing().locations` and in `kernel_state()`.
  [[nodiscard]] virtual KernelTerms kernel(const Inputs& inputs, Covariance form) const = 0;
  /// The kernel's trained tensors. `train` replaces each by a leaf, and at the end by its value.
  [[nodiscard]] virtual std::vector<at::Tensor*> kernel_state() = 0;
  /// Multiplies the kernel, by a change in place.
  virtual void scale_kernel(double factor) = 0;

  [[nodiscard]] Gaussian compute_latent(const Inputs& inputs, Covariance form) const override;
  void store(Archive& archive) const override;

 private:
  [[nodiscard]] std::vector<at::Tensor*> state();
  /// In which one of those moves. Undefined for 1.
  [[nodiscard]] at::Tensor unit_of(const at::Tensor* place) const;

  SparseOptions options_;
  Inducing inducing_;
  at::Tensor factor_;
  at::Tensor log_noise_variance_;
  at::Tensor surrogate_mean_;
  /// For regression with a chosen scale, the surrogate has a noise and a constant of its own.
  at::Tensor surrogate_log_noise_, surrogate_offset_;
  bool chooses_scale_ = false;
};

}  // namespace posterity::posthoc
