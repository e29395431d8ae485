// Linearised Laplace. With curvature H, prior precision lambda and temperature tau, the weights
// have precision H / tau + diag(lambda), and the outputs at x covariance J (that)^-1 J'. The mean
// is the network's own output. P counts the selected parameters, flattened in model order.
#pragma once

#include <memory>

#include "posterity/posthoc/kronecker.h"
#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

class Curvature;
struct Fitted;
struct GridModel;
struct Unseen;

enum class WeightSubset {
  last_layer,
  all,         ///< Those that are not frozen, or all if every one is.
  subnetwork,  ///< For `full` and `diag`.
};
constexpr auto words(WeightSubset) { return std::array{"last_layer", "all", "subnetwork"}; }

enum class Structure {
  /// G x A for the weight of each dense layer or convolution, and G for its bias. Every other
  /// tensor, such as a norm's scale, gets its exact diagonal.
  kron,
  full,
  diag,
  lowrank,  ///< The leading eigenpairs, found in repeated passes over the data.
  gp,       ///< The equivalent Gaussian process on some of the rows. It has no weights to draw.
};
constexpr auto words(Structure) { return std::array{"kron", "full", "diag", "lowrank", "gp"}; }

enum class CurvatureKind {
  ggn,        ///< The generalised Gauss-Newton matrix.
  mc_fisher,  ///< From the gradients for targets that are drawn from the network.
  empirical_fisher,
  hessian,  ///< Not for `kron`. It may be indefinite, and `full` and `diag` take P products a row.
};
constexpr auto words(CurvatureKind) {
  return std::array{"ggn", "mc_fisher", "empirical_fisher", "hessian"};
}

/// How `kron` treats a layer's positions: as further rows, or by mean input and summed slope.
enum class WeightSharing { expand, reduce };
constexpr auto words(WeightSharing) { return std::array{"expand", "reduce"}; }

/// For a last layer over tokens: the input that stands for all. `none` is exact for any pooling.
enum class FeatureReduction { none, pick_first, pick_last, average };
constexpr auto words(FeatureReduction) {
  return std::array{"none", "pick_first", "pick_last", "average"};
}

struct LaplaceOptions {
  WeightSubset subset = WeightSubset::last_layer;
  Structure structure = Structure::kron;
  CurvatureKind curvature = CurvatureKind::ggn;
  double temperature = 1;

  std::optional<std::string> last_layer_name = std::nullopt;  ///< Else the last dense one to run.
  FeatureReduction feature_reduction = FeatureReduction::none;
  at::Tensor subnetwork_indices = {};  ///< Into all parameters, frozen or not.

  WeightSharing weight_sharing = WeightSharing::expand;
  /// For `kron`: eigenvalues (g + sqrt(lambda)) (a + sqrt(lambda)) in place of g a + lambda.
  bool damping = false;
  std::int64_t rank = 10;            ///< For `lowrank`.
  std::int64_t subset_rows = 0;      ///< For `gp`, which needs it.
  bool independent_outputs = false;  ///< For `gp`.
  std::int64_t mc_samples = 1;       ///< For `mc_fisher`.
  std::uint64_t seed = 0;
  bool differentiable = false;  ///< Predictions keep their graph, for gradients in the inputs.
};

struct LaplaceFitOptions {
  bool add = false;  ///< To the data of an earlier fit, if any. Not for `lowrank` and `gp`.
  OnProgress progress = {};
  /// Rows that the network was not trained on, on which to choose what has not been set.
  std::optional<Batches> validation = std::nullopt;
};

/// One precision in all, for each tensor, or for each parameter.
enum class PriorStructure { scalar, layerwise, diag };
constexpr auto words(PriorStructure) { return std::array{"scalar", "layerwise", "diag"}; }

struct EvidenceTuning {
  PriorStructure structure = PriorStructure::scalar;
  /// One value, or several, which then set the structure. If undefined, the precision and the noise
  /// start near the best single values, whatever their size.
  at::Tensor start = {};
  std::int64_t steps = 100;  ///< Of Adam, on the logarithms.
  double rate = 0.1;
  bool tune_noise = false;
  OnProgress progress = {};
};

struct Hyperparameters {
  double prior_precision = 1;
  std::optional<double> sigma_noise = std::nullopt;  ///< One for all outputs. Empty leaves it.
};

struct GridSearch {
  std::vector<Hyperparameters> grid = {};  ///< Empty for 100 precisions from 1e-4 to 1e4.
  Link link = Link::probit;
  DrawOptions draws = {};
  OnProgress progress = {};
};

/// The terms of log evidence = log_likelihood - (log_det_ratio + scatter) / 2, in float64.
struct Evidence {
  at::Tensor log_likelihood;
  at::Tensor log_det_ratio;  ///< Of the posterior's precision to the prior's.
  at::Tensor scatter;        ///< The sum of lambda (weight - prior mean)^2.

  [[nodiscard]] at::Tensor total() const;
};

/// Once fitted, it may be read from several threads. A fit that throws leaves the last one whole.
class Laplace : public Posterior {
 public:
  Laplace(Network network, Task task, LaplaceOptions options = {});
  Laplace(Network network, const Archive& archive);
  Laplace(Laplace&&) noexcept;
  Laplace& operator=(Laplace&&) noexcept;
  ~Laplace() override;

  /// Takes the network's weights as they are now. The prior precision and each output's noise,
  /// unless they were set or tuned, come from the evidence and the network's errors; the precision
  /// is then raised as far as the data's likelihood would otherwise fall below the network's own.
  void fit(const Batches& data, const LaplaceFitOptions& options = {});
  /// The posterior of no data, which is the prior. Not for `last_layer` and `gp`.
  [[nodiscard]] Laplace without_data() const;

  // These may change without another fit. The precision has one value, or one for each tensor, or
  // except for `kron` for each parameter; `gp` takes one. The mean (0) has 1 or P.
  void set_prior_precision(const at::Tensor& precision);
  void set_prior_mean(const at::Tensor& mean);
  void set_sigma_noise(double sigma);
  /// One value, or one for each output. After a fit, those must keep the ratios that it had.
  void set_sigma_noise(const at::Tensor& sigma);
  void set_temperature(double temperature);
  [[nodiscard]] const at::Tensor& prior_precision() const { return prior_precision_; }
  [[nodiscard]] const at::Tensor& prior_mean() const { return prior_mean_; }
  /// The root mean square over the outputs.
  [[nodiscard]] double sigma_noise() const { return sigma_noise_; }
  [[nodiscard]] const LaplaceOptions& options() const { return options_; }

  /// Differentiable in both arguments. An undefined one stands for the present value. The noise is
  /// one number, as `sigma_noise()` is.
  [[nodiscard]] Evidence evidence(const at::Tensor& prior_precision = {},
                                  const at::Tensor& sigma_noise = {}) const;
  void tune_by_evidence(const EvidenceTuning& options = {});
  /// Takes the candidate with the lowest negative log likelihood, and returns each one's.
  std::vector<double> tune_on(const Batches& validation, const GridSearch& options = {});

  [[nodiscard]] const at::Tensor& weight_mean() const;
  [[nodiscard]] at::Tensor prior_precision_by_parameter() const;
  /// Draws by P.
  [[nodiscard]] at::Tensor sample_weights(std::int64_t count, std::uint64_t seed = 0) const;
  /// v' (posterior precision) v, for each of the R by P `vectors` less the mean.
  [[nodiscard]] at::Tensor squared_distance(const at::Tensor& vectors) const;
  [[nodiscard]] at::Tensor log_density(const at::Tensor& vectors) const;
  /// P by P for `full`, and P for `diag`.
  [[nodiscard]] at::Tensor weight_precision() const;
  [[nodiscard]] at::Tensor weight_covariance() const;
  /// The same for `kron`.
  [[nodiscard]] KroneckerMatrix kronecker_precision() const;
  /// The covariance of the outputs whose B by C by P Jacobian this is.
  [[nodiscard]] at::Tensor covariance_for(const at::Tensor& jacobian, Covariance form) const;
  /// Draws by B by C from the real network, not the linearised one, under drawn weights.
  [[nodiscard]] at::Tensor sample_network(const Inputs& inputs, const DrawOptions& options) const;

  [[nodiscard]] std::int64_t num_rows() const;
  [[nodiscard]] std::int64_t num_outputs() const;
  [[nodiscard]] std::int64_t num_tensors() const;

  [[nodiscard]] std::string method() const override { return "laplace"; }
  [[nodiscard]] bool fitted() const override { return fit_ != nullptr; }
  [[nodiscard]] at::Tensor noise_variances() const override;
  /// `centred_probit` while the precision is one that a fit chose, and otherwise `probit`.
  [[nodiscard]] Link usual_link() const override;

 private:
  struct Fit;

  [[nodiscard]] Gaussian compute_latent(const Inputs& inputs, Covariance form) const override;
  [[nodiscard]] at::Tensor compute_probabilities(const Inputs& inputs, Link link,
                                                 const DrawOptions& draws) const override;
  [[nodiscard]] std::int64_t rows_at_once(const Inputs& inputs, Covariance form) const override;
  [[nodiscard]] bool differentiable() const override { return options_.differentiable; }
  void store(Archive& archive) const override;

  [[nodiscard]] Fit& checked_fit() const;
  /// For the present noise.
  [[nodiscard]] const Fitted& active() const;
  /// Its curvature, factorised for the present hyperparameters.
  [[nodiscard]] const Curvature& conditioned() const;
  [[nodiscard]] GridModel grid_model(Covariance form) const;

  /// A Laplace with the same settings, and no fit.
  [[nodiscard]] Laplace unfitted() const;
  /// Sets the values without taking them as the user's.
  void adopt(const at::Tensor& precision, double sigma);
  /// `earlier` is the fit to add to, or null.
  Unseen find_curvature(const Batches& data, const Fit* earlier, const OnProgress& progress);
  void choose_unset(const Unseen& unseen, const LaplaceFitOptions& options);
  /// MacKay's fixed-point iteration from the present values, to a percent or so. Returns the
  /// effective number of parameters.
  double approach_best_evidence(bool move_precision, bool move_noise);
  /// Where that starts: the precisions under which the weights are typical.
  [[nodiscard]] at::Tensor typical_precision(PriorStructure structure) const;

  Network network_;
  LaplaceOptions options_;
  at::Tensor prior_precision_, prior_mean_;
  double sigma_noise_ = 1;
  at::Tensor noise_ratios_;  ///< Each output's noise over that. Undefined if they share it.
  bool precision_is_set_ = false;
  bool noise_is_set_ = false;
  std::unique_ptr<Fit> fit_;
};

// Indices for a subnetwork, rising.

/// The `count` parameters with the highest of P scores: magnitudes, variances or random numbers.
[[nodiscard]] at::Tensor highest_scores(const at::Tensor& scores, std::int64_t count);
[[nodiscard]] at::Tensor indices_of_parameters(const Network& network,
                                               const std::vector<std::string>& names);
[[nodiscard]] at::Tensor indices_of_last_layer(const Network& network, const Inputs& example,
                                               const std::optional<std::string>& name = {});

struct SwagOptions {
  std::int64_t snapshots = 40;
  std::int64_t frequency = 1;  ///< Epochs between them.
  double rate = 0.01;
  double momentum = 0.9;
  double weight_decay = 3e-4;
};

/// Diagonal SWAG: each parameter's variance over snapshots of a copy that SGD trains on the mean
/// squared error or cross-entropy. It is 0 for frozen ones.
[[nodiscard]] at::Tensor swag_variances(const Network& network, const Batches& data,
                                        const Task& task, const SwagOptions& options = {});

struct EvidenceTrainingOptions {
  /// Its subset is ignored: all weights that are not frozen are trained.
  LaplaceOptions laplace = {};
  std::int64_t epochs = 300;
  std::int64_t burn_in = 0;    ///< The first epoch after which hyperparameters may move.
  std::int64_t frequency = 1;  ///< They move after every so many epochs,
  std::int64_t steps = 10;     ///< by so many steps of Adam,
  double rate = 0.1;           ///< at this rate.
  PriorStructure prior_structure = PriorStructure::layerwise;
  double prior_precision = 1;
  double sigma_noise = 1;
  bool tune_noise = true;
  /// Moves the weights in place, given their gradients. Empty for Adam at a rate of 0.001.
  std::function<void(const std::vector<at::Tensor>&, const std::vector<at::Tensor>&)> step = {};
  OnProgress progress = {};
};

struct EvidenceTraining {
  Laplace laplace;  ///< At the epoch with the best evidence, and fitted to
  Network network;  ///< this copy of the network.
  std::vector<double> negative_log_evidence;  ///< Before each step of the hyperparameters.
  std::vector<double> losses;                 ///< Of each epoch.
};

/// Trains a copy of the network, with prior and noise following the evidence as it goes.
[[nodiscard]] EvidenceTraining train_by_evidence(const Network& network, const Batches& data,
                                                 const Task& task,
                                                 const EvidenceTrainingOptions& options = {});

}  // namespace posterity::posthoc
