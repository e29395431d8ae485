// What every post-hoc method offers once it is fitted. B is the number of rows, C of outputs.
#pragma once

#include <array>
#include <filesystem>
#include <vector>

#include "posterity/posthoc/archive.h"
#include "posterity/posthoc/network.h"

namespace posterity::posthoc {

enum class Likelihood { regression, classification };
constexpr auto words(Likelihood) { return std::array{"regression", "classification"}; }

struct Task {
  Likelihood likelihood = Likelihood::regression;
  /// For a network trained on (y - y_mean) / y_std: one value, or one for each output. Training
  /// targets are in the network's units; `predict` and validation targets are in those of y.
  std::vector<double> y_mean = {0};
  std::vector<double> y_std = {1};
};

enum class Covariance {
  diagonal,  ///< B by C.
  full,      ///< B by C by C.
  joint,     ///< BC by BC, with each row's outputs together.
};
constexpr auto words(Covariance) { return std::array{"diagonal", "full", "joint"}; }

struct Gaussian {
  at::Tensor mean;  ///< B by C.
  at::Tensor covariance;
};

/// From a Gaussian over logits to probabilities.
enum class Link {
  probit,       ///< The softmax of mean / sqrt(1 + pi variance / 8).
  mc,           ///< The mean softmax of draws.
  bridge,       ///< The mean of the Dirichlet that the Laplace bridge gives.
  bridge_norm,  ///< The same, with the variances normalised.
};
constexpr auto words(Link) { return std::array{"probit", "mc", "bridge", "bridge_norm"}; }

struct DrawOptions {
  std::int64_t count = 100;
  Covariance covariance = Covariance::full;  ///< `joint` draws whole functions.
  std::uint64_t seed = 0;
};

/// `logits.covariance` is full or diagonal. Only `mc` reads `draws`, for the count and the seed.
[[nodiscard]] at::Tensor apply_link(const Gaussian& logits, Link link,
                                    const DrawOptions& draws = {});

/// Draws by B by C. The covariance, of the form that `options` names, may be singular.
[[nodiscard]] at::Tensor draw(const Gaussian& gaussian, const DrawOptions& options);

/// Each method adds `fit`, and a constructor from a network and an Archive. All else throws
/// InputError before the first fit. Results are on the network's device.
class Posterior {
 public:
  virtual ~Posterior() = default;

  /// The name that saved files carry, such as "laplace".
  [[nodiscard]] virtual std::string method() const = 0;
  [[nodiscard]] virtual bool fitted() const = 0;
  [[nodiscard]] const Task& task() const { return task_; }
  /// Of the observations, in the network's units. Classification ignores it.
  [[nodiscard]] virtual double noise_variance() const = 0;

  /// The network's outputs: without noise, in the network's units.
  [[nodiscard]] Gaussian latent(const Inputs& inputs, Covariance form = Covariance::full) const;
  /// For regression the distribution of y, with noise and in its own units. For classification
  /// that of the logits.
  [[nodiscard]] Gaussian predict(const Inputs& inputs, Covariance form = Covariance::full) const;
  /// B by C, for classification.
  [[nodiscard]] at::Tensor probabilities(const Inputs& inputs, Link link = Link::probit,
                                         const DrawOptions& draws = {}) const;
  /// Draws by B by C of the network's outputs, in the network's units.
  [[nodiscard]] at::Tensor sample_latent(const Inputs& inputs,
                                         const DrawOptions& options = {}) const;
  /// Draws by B by C of y, with noise and in its own units, or of the probabilities.
  [[nodiscard]] at::Tensor sample(const Inputs& inputs, const DrawOptions& options = {}) const;

  /// The fit, without the network: `Laplace(network, read_archive(path))` brings it back.
  [[nodiscard]] Archive archive() const;
  void save(const std::filesystem::path& path) const { write_archive(path, archive()); }

 protected:
  explicit Posterior(Task task);
  /// Checks the archive's version, and that `method` wrote it.
  Posterior(const Archive& archive, std::string_view method);
  Posterior(const Posterior&) = default;
  Posterior(Posterior&&) = default;
  Posterior& operator=(const Posterior&) = default;
  Posterior& operator=(Posterior&&) = default;

  void require_fitted() const;

  /// Gets at most `rows_at_once` rows, unless the form is joint.
  [[nodiscard]] virtual Gaussian compute_latent(const Inputs& inputs, Covariance form) const = 0;
  /// By default, draws from `compute_latent`.
  [[nodiscard]] virtual at::Tensor draw_latent(const Inputs& inputs,
                                               const DrawOptions& options) const;
  [[nodiscard]] virtual std::int64_t rows_at_once(Covariance) const { return 256; }
  /// Whether results keep their graph, for gradients in the inputs.
  [[nodiscard]] virtual bool differentiable() const { return false; }
  /// Adds the method's own options and state.
  virtual void store(Archive& archive) const = 0;

 private:
  Task task_;
};

/// The mean over rows, of `predict` for regression and of the link for classification.
[[nodiscard]] double negative_log_likelihood(const Posterior& posterior, const Batches& data,
                                             Link link = Link::probit,
                                             const DrawOptions& draws = {});

}  // namespace posterity::posthoc
