// What every kind of network and every reference engine gives to `Predictor`.
#pragma once

#include <variant>

#include "posterity/function_priors.h"
#include "posterity/predict.h"

namespace posterity {

/// A method that has read the known rows.
class Posterior {
 public:
  virtual ~Posterior() = default;

  /// The queries have been checked against the model's card.
  [[nodiscard]] virtual Prediction predict(MatrixView queries) const = 0;

  Diagnostics warnings;
  std::optional<SamplerDiagnostics> diagnostics;
};

/// The priors that have reference engines.
using FunctionPrior = std::variant<GpPrior, GpHyperPrior, BnnPrior>;

/// The body of a `PredictModel`. Arguments have been checked against the card.
class PredictNetwork {
 public:
  virtual ~PredictNetwork() = default;

  [[nodiscard]] virtual const PredictCard& card() const = 0;
  /// The result may borrow from this network.
  [[nodiscard]] virtual std::unique_ptr<Posterior> condition(
      const DataSet& known, const PredictOptions& options) const = 0;
  [[nodiscard]] virtual DataSet draw(Task task, Index rows, Index columns,
                                     Random& random) const = 0;
  /// For a user's own prior: draws that the model never learned from.
  [[nodiscard]] virtual std::vector<DataSet> kept() const { return {}; }
  [[nodiscard]] virtual std::optional<FunctionPrior> function_prior() const { return std::nullopt; }
  /// A warning for each way in which the values lie outside those seen in training.
  [[nodiscard]] virtual Diagnostics unfamiliar(MatrixView /*inputs*/,
                                               std::span<const double> /*targets*/) const {
    return {};
  }
};

}  // namespace posterity
