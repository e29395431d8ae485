// What every post-hoc method offers once it is fitted. B is the number of rows, C of outputs.
// A network with outputs for each of T tokens gets B by T wherever B stands, each token as a row.
// A classifier with one output z is taken to have the two logits (0, z).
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
  /// For classification: the logits are the rewards of two items, the label is the one preferred,
  /// and later the network may be given single items, for one reward each.
  bool rewards = false;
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
  /// The probit of each logit less the mean of the others. What all logits share, and the softmax
  /// ignores, then softens nothing.
  centred_probit,
};
constexpr auto words(Link) {
  return std::array{"probit", "mc", "bridge", "bridge_norm", "centred_probit"};
}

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
  /// Of the observations, in the network's units and in float64: one value, or one for each output.
  /// Classification ignores it.
  [[nodiscard]] virtual at::Tensor noise_variances() const = 0;
  /// Their mean.
  [[nodiscard]] double noise_variance() const;
  /// The link that the fit was calibrated with, which serves where none is named.
  [[nodiscard]] virtual Link usual_link() const { return Link::probit; }

  /// The network's outputs: without noise, in the network's units.
  [[nodiscard]] Gaussian latent(const Inputs& inputs, Covariance form = Covariance::full) const;
  /// For regression the distribution of y, with noise and in its own units. For classification
  /// that of the logits.
  [[nodiscard]] Gaussian predict(const Inputs& inputs, Covariance form = Covariance::full) const;
  /// B by C, for classification.
  [[nodiscard]] at::Tensor probabilities(const Inputs& inputs, std::optional<Link> link = {},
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
  void set_per_token(bool per_token) { per_token_ = per_token; }
  /// Splits a dimension that runs over the tokens of all rows, if the network answers for each.
  [[nodiscard]] at::Tensor by_token(const at::Tensor& values, const Inputs& inputs,
                                    std::int64_t dimension = 0) const;

  // In all below, each token is a row of the result.

  /// `latent`, for any number of rows.
  [[nodiscard]] Gaussian latent_rows(const Inputs& inputs, Covariance form) const;
  /// Gets at most `rows_at_once` rows, unless the form is joint.
  [[nodiscard]] virtual Gaussian compute_latent(const Inputs& inputs, Covariance form) const = 0;
  /// By default, draws from `compute_latent`.
  [[nodiscard]] virtual at::Tensor draw_latent(const Inputs& inputs,
                                               const DrawOptions& options) const;
  /// By default from `compute_latent`, or for `mc` from `draw_latent`.
  [[nodiscard]] virtual at::Tensor compute_probabilities(const Inputs& inputs, Link link,
                                                         const DrawOptions& draws) const;
  /// For rows as long as these.
  [[nodiscard]] virtual std::int64_t rows_at_once(const Inputs&, Covariance) const { return 256; }
  /// Whether results keep their graph, for gradients in the inputs.
  [[nodiscard]] virtual bool differentiable() const { return false; }
  /// Adds the method's own options and state.
  virtual void store(Archive& archive) const = 0;

 private:
  Task task_;
  bool per_token_ = false;
};

/// The mean over labelled rows or tokens, of `predict` for regression and of the link for
/// classification.
[[nodiscard]] double negative_log_likelihood(const Posterior& posterior, const Batches& data,
                                             std::optional<Link> link = {},
                                             const DrawOptions& draws = {});

}  // namespace posterity::posthoc
