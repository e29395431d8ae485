// Prediction: the distribution of a target for new rows, given rows where it is known.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "posterity/data_set.h"
#include "posterity/distribution.h"
#include "posterity/errors.h"
#include "posterity/matrix.h"
#include "posterity/random.h"

namespace posterity {

/// A trained prior-fitted network. Copies are cheap, and threads may share one.
class PredictModel {
 public:
  /// Opens a shipped model by name, or else a safetensors file written by `posterity train`.
  [[nodiscard]] static PredictModel load(const std::string& name_or_path);
  /// The names of the models built into the library; the first is the default.
  [[nodiscard]] static std::vector<std::string> shipped();

  [[nodiscard]] const PredictCard& card() const;

  /// A data set from the prior that the model learned from. Throws InputError for a task or a
  /// number of columns that the model lacks, and for a prior that is not built into the library.
  [[nodiscard]] DataSet draw(Task task, Index rows, Index columns, Random& random) const;

 private:
  friend class PredictNetwork;
  explicit PredictModel(std::shared_ptr<const class PredictNetwork> body)
      : body_(std::move(body)) {}

  std::shared_ptr<const PredictNetwork> body_;
};

/// The network, or a slower and well-understood method on the same prior to check it by.
enum class PredictEngine : std::uint8_t { pfn, exact, mle, nuts, svi };

/// Each field names the engines that read it. To set one for another engine is an InputError.
struct SamplerOptions {
  /// nuts: independent chains, 4 by default.
  std::optional<int> chains = std::nullopt;
  /// nuts: draws kept from each chain. svi: draws from the fitted posterior. 500 by default.
  std::optional<int> draws = std::nullopt;
  /// nuts: steps of each chain that adapt its step size and mass matrix; as many as `draws` by
  /// default.
  std::optional<int> warmup = std::nullopt;
  /// mle: the most steps of the optimiser. svi: its steps.
  std::optional<int> steps = std::nullopt;
};

struct PredictOptions {
  PredictEngine engine = PredictEngine::pfn;
  std::uint64_t seed = 0;
  /// Leave empty to use every core. The answer does not depend on it.
  std::optional<int> threads = std::nullopt;
  /// Called now and then on the calling thread. What it throws ends the work and reaches the
  /// caller.
  std::function<void()> poll = {};
  SamplerOptions reference = {};
};

/// How a reference engine's run went.
struct SamplerDiagnostics {
  /// The optimiser stopped by itself, or the chains have an R-hat under 1.05.
  bool converged = false;
  int iterations = 0;  ///< The optimiser's steps, or the draws kept from each chain.
  /// The log evidence (`exact`), that plus the log prior (`mle`), or its lower bound (`svi`).
  std::optional<double> objective = std::nullopt;
  std::optional<double> r_hat = std::nullopt;            ///< nuts: the largest split R-hat.
  std::optional<double> effective_draws = std::nullopt;  ///< nuts: the smallest.
  std::optional<int> divergences = std::nullopt;         ///< nuts: after warm-up.
};

/// One answer for each row asked about, in input order.
struct Prediction {
  std::vector<std::shared_ptr<const Distribution>> distributions;  ///< For regression.
  Matrix probabilities;  ///< For classification: rows by classes.
  Diagnostics warnings;  ///< For example, rows unlike those seen in training.
};

/// A model that has read the known rows, once, so that each further query is cheap.
/// Copies are cheap, and threads may share one.
class Predictor {
 public:
  /// Throws InputError if the model or the engine cannot take the data.
  Predictor(const PredictModel& model, const DataSet& known, const PredictOptions& options = {});

  /// `queries` has the columns of the known rows. No row's answer depends on the others. A
  /// distribution takes some kilobytes, so ask about a long table in parts.
  [[nodiscard]] Prediction predict(MatrixView queries, std::optional<int> threads = std::nullopt,
                                   const std::function<void()>& poll = {}) const;

  [[nodiscard]] const PredictModel& model() const;
  [[nodiscard]] const DataSet& known() const;
  /// Those that it was made with, less `threads` and `poll`.
  [[nodiscard]] const PredictOptions& options() const;
  /// About the known rows.
  [[nodiscard]] const Diagnostics& warnings() const;
  /// From every engine but `pfn`.
  [[nodiscard]] const std::optional<SamplerDiagnostics>& diagnostics() const;

 private:
  friend struct PredictorState;
  explicit Predictor(std::shared_ptr<const struct PredictorState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const PredictorState> state_;
};

}  // namespace posterity
