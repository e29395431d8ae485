// What every kind of network and every reference engine gives to `Predictor`.
#pragma once

#include <variant>

#include "base/safetensors.h"
#include "posterity/function_priors.h"
#include "posterity/predict.h"
#include "predict/learners/subjects.h"

namespace posterity {

class Archive;

/// A method that has read the known rows.
class Posterior {
 public:
  virtual ~Posterior() = default;

  /// The queries have been checked against the model's card.
  [[nodiscard]] virtual Prediction predict(MatrixView queries) const = 0;
  /// Rows of `first` by rows of `second`: the correlation of two separate observations' normal
  /// scores. Empty for a method that learns of it only by reading one of them.
  [[nodiscard]] virtual std::optional<Matrix> correlations(MatrixView /*first*/,
                                                           MatrixView /*second*/) const {
    return std::nullopt;
  }
  /// For known rows with groups.
  [[nodiscard]] virtual SubjectEffects subjects() const { return {}; }
  /// Writes what `PredictNetwork::read` needs beside the known rows.
  virtual void write(Archive& /*archive*/) const {}

  Diagnostics warnings;
  std::optional<SamplerDiagnostics> diagnostics;
};

/// The priors that are built into the library.
using FunctionPrior = std::variant<GpPrior, GpHyperPrior, BnnPrior, ObjectivePrior>;

/// The body of a `PredictModel`. Arguments have been checked against the card.
class PredictNetwork {
 public:
  virtual ~PredictNetwork() = default;

  [[nodiscard]] static const PredictNetwork& of(const PredictModel& model) { return *model.body_; }
  [[nodiscard]] static PredictModel as_model(std::shared_ptr<const PredictNetwork> network) {
    return PredictModel(std::move(network));
  }
  /// Throws InputError with the cause.
  [[nodiscard]] static PredictModel as_model(TensorFile file);

  [[nodiscard]] virtual const TensorFile& file() const = 0;
  [[nodiscard]] virtual const PredictCard& card() const = 0;
  /// The result may borrow from this network.
  [[nodiscard]] virtual std::unique_ptr<Posterior> condition(
      const DataSet& known, const PredictOptions& options) const = 0;
  /// The posterior that was written for these rows. By default the network reads them again, which
  /// takes it one pass.
  [[nodiscard]] virtual std::unique_ptr<Posterior> read(const DataSet& known,
                                                        Archive& /*archive*/) const {
    return condition(known, {});
  }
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

/// Throws InputError unless the parts of `known` fit together, and the model can take them.
void check_known_rows(const PredictCard& card, const DataSet& known);

/// The body of a `Predictor`.
struct PredictorState {
  PredictModel model;
  DataSet known;
  PredictOptions options;
  std::unique_ptr<const Posterior> posterior;  ///< May borrow from the model.

  [[nodiscard]] static const PredictorState& of(const Predictor& predictor) {
    return *predictor.state_;
  }

  /// Writes all but the model. Throws InputError for a reference engine.
  void write(Archive& archive) const;
  /// Throws InputError with the cause.
  [[nodiscard]] static Predictor read(const PredictModel& model, Archive& archive);
};

}  // namespace posterity
