// VaLLA: the sparse process whose kernel is the prior tangent kernel J(x) J(x')' / lambda, over all
// weights that are not frozen. Lambda, the noise and the inducing points are trained.
#pragma once

#include <memory>

#include "posterity/posthoc/sparse_gp.h"

namespace posterity::posthoc {

class Linearisation;
struct Unset;

struct VallaOptions {
  SparseOptions sparse = {};
  /// Where it starts. By default it comes from the data, and ends as high as is needed to keep
  /// their likelihood near the network's own.
  std::optional<double> prior_precision = std::nullopt;
};

class Valla : public SparseGp {
 public:
  Valla(Network network, Task task, const VallaOptions& options = {});
  Valla(Network network, const Archive& archive);

  /// With validation data, the first score that is no better ends the fit at the best one. An
  /// InputError leaves the last fit whole; what `progress` throws keeps the steps taken so far.
  SparseHistory fit(const Batches& data, const SparseFitOptions& options = {});

  [[nodiscard]] double prior_precision() const;
  [[nodiscard]] std::string method() const override { return "valla"; }

 private:
  [[nodiscard]] KernelTerms kernel(const Inputs& inputs, Covariance form) const override;
  [[nodiscard]] std::vector<at::Tensor*> kernel_state() override { return {&log_precision_}; }
  void scale_kernel(double factor) override;
  [[nodiscard]] std::int64_t rows_at_once(const Inputs& inputs, Covariance form) const override;
  void store(Archive& archive) const override;

  [[nodiscard]] Unset unset() const;
  /// Returns the rows to train on.
  Batches start_from(const Batches& data);

  Network network_;
  std::optional<double> initial_precision_;
  std::shared_ptr<const Linearisation> linearisation_;
  at::Tensor log_precision_;
};

}  // namespace posterity::posthoc
