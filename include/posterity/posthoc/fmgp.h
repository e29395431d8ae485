// The fixed-mean Gaussian process: a sparse process whose mean is a model's output. It needs only
// those outputs, so the model may be a black box, or a table of its predictions.
//
// Inputs that carry the extra tensor "outputs" (and "embedding", if the kernel needs it) are taken
// as such a table, and the network is not run.
#pragma once

#include "posterity/posthoc/sparse_gp.h"

namespace posterity::posthoc {

/// With several outputs, each is multiplied by (F F')_cd for a trained lower-triangular F.
enum class FmgpKernel {
  rbf,      ///< s exp(-|(x - x') / l|^2 / 2), with a length scale for each element of the input.
  rbf_ntk,  ///< That times e . e' + [c = d], where e is the input of the last dense layer.
  rbf_features,  ///< The first with e in place of x, which tokens and rows of any length have.
};
constexpr auto words(FmgpKernel) { return std::array{"RBF", "RBFxNTK", "RBF-features"}; }

struct UserKernel {
  /// Between n and m inputs in float64: n by m, which is multiplied by F F', or n by m by C by C.
  std::function<at::Tensor(const at::Tensor&, const at::Tensor&,
                           const std::vector<at::Tensor>& parameters)>
      between;
  std::vector<at::Tensor> parameters = {};  ///< Where they start. Copies are trained.
};

/// The functions besides the network. A saved fit holds none of them, and needs them to be loaded.
struct FmgpParts {
  /// Gives e. The network is then the classifier: it runs on e, not on the input.
  std::optional<Network> embedding = std::nullopt;
  std::optional<UserKernel> kernel = std::nullopt;  ///< Replaces FmgpOptions::kernel.
};

struct FmgpOptions {
  /// By default `rbf`, where each row is one real tensor of one shape with one row of outputs.
  /// Otherwise `rbf_features`.
  std::optional<FmgpKernel> kernel = std::nullopt;
  /// For `rbf_ntk`, given locations may carry the extra tensor "embedding".
  SparseOptions sparse = {};
  /// Also fit a process with the same covariance and a learnt mean, so that the kernel must
  /// explain the data. It is never used to predict.
  bool surrogate = true;
  /// Where s starts. By default it comes from the data, and ends as low as is needed to keep their
  /// likelihood near the model's own.
  std::optional<double> amplitude = std::nullopt;
  /// Where every l starts: by default at the root of half the median squared distance.
  std::optional<double> length_scale = std::nullopt;
  FmgpParts parts = {};
};

class Fmgp final : public SparseGp {
 public:
  /// The network is `{}` if all inputs will be tables.
  Fmgp(Network network, Task task, FmgpOptions options = {});
  Fmgp(const Network& network, const Archive& archive, FmgpParts parts = {});

  /// For a table in its own units, here and in all later calls: "outputs" holds predictions of y,
  /// or class probabilities. The scales of its columns and targets are learnt from `table`, and
  /// the noise starts at the size of the residuals. It remains to call `fit`. Turn the surrogate
  /// off for a model much more accurate than a sparse process: `amplitude` is then in units of the
  /// residuals' mean square.
  [[nodiscard]] static Fmgp for_table(const Batch& table, Likelihood likelihood,
                                      FmgpOptions options = {});

  [[nodiscard]] std::string method() const override { return "fmgp"; }
  /// Validation is recorded, and never stops the fit.
  SparseHistory fit(const Batches& data, const SparseFitOptions& options = {});

  /// These three are in the units of the inputs.
  [[nodiscard]] at::Tensor locations() const;
  [[nodiscard]] at::Tensor length_scales() const;
  [[nodiscard]] double amplitude() const;

 protected:
  [[nodiscard]] KernelTerms kernel(const Inputs& inputs, Covariance form) const override;
  [[nodiscard]] std::vector<at::Tensor*> kernel_state() override;
  void scale_kernel(double factor) override;
  [[nodiscard]] std::int64_t rows_at_once(const Inputs& inputs, Covariance form) const override;
  void store(Archive& archive) const override;

 private:
  /// What the kernel reads of some rows, and the model's outputs for them.
  struct Rows {
    Inputs points;
    at::Tensor outputs;
  };

  [[nodiscard]] bool needs_embedding() const;
  [[nodiscard]] Rows read(const Inputs& inputs) const;
  /// The same for many rows, but with the outputs of only some.
  [[nodiscard]] Rows read_all(const Inputs& inputs) const;
  [[nodiscard]] Inducing given_inducing(const Inputs& example) const;
  [[nodiscard]] at::Tensor between(const at::Tensor& a, const at::Tensor& b) const;
  /// The rows among which the points are placed, as the kernel reads them, with any labels.
  [[nodiscard]] Batch candidates(const Batches& data) const;
  void start_kernel(const at::Tensor& points, const Inputs& example, const Residuals& residuals);
  /// Where the model is a network that overfits, with targets as far off as on new rows.
  [[nodiscard]] Batches rows_to_train_on(const Batches& data) const;
  void initialise(const Batches& data);

  Network source_, network_;  ///< The caller's, and as it was when the fit began.
  FmgpOptions options_;
  FmgpKernel kernel_ = FmgpKernel::rbf;
  FmgpParts parts_;         ///< With the embedding's snapshot, and the kernel's trained parameters.
  at::Tensor input_scale_;  ///< Defined only by `for_table`. Inputs are divided by it.
  at::Tensor log_amplitude_, log_length_scales_, output_factor_;
  at::Tensor output_scales_;  ///< Multiply the rows of F, for outputs in different units.
};

}  // namespace posterity::posthoc
