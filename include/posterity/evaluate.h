// How good a model is on fresh draws from the prior that it learned from. A model of a user's own
// prior is tested on the draws that its file keeps for this.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "posterity/cluster.h"
#include "posterity/predict.h"
#include "posterity/scores.h"

namespace posterity {

struct EvaluateOptions {
  /// The known rows of a prediction, or the rows of a table to cluster. By default, some sizes up
  /// to 500 that the model was trained for.
  std::vector<Index> rows = {};
  /// 5 by default, or the nearest number that the model takes.
  std::optional<Index> columns = std::nullopt;
  /// Data sets for each size: 200 by default, and 20 beside `nuts` or `svi`.
  std::optional<int> sets = std::nullopt;
  std::uint64_t seed = 0;
  /// Leave empty to use every core. The result does not depend on it.
  std::optional<int> threads = std::nullopt;
  /// Called on the calling thread with the share of the work that is done. What it throws ends the
  /// work and reaches the caller.
  std::function<void(double)> progress = {};

  // The rest is for prediction models only.

  /// Regression by default, if the model has it.
  std::optional<Task> task = std::nullopt;
  /// The engine to run on the same draws, or `pfn` for none. By default `exact`, where the prior
  /// has one.
  std::optional<PredictEngine> engine = std::nullopt;
  SamplerOptions reference = {};
};

/// A mean over data sets, with its standard error.
struct Estimate {
  double mean = 0;
  double error = 0;
};

struct PredictEvaluation {
  struct Size {
    Index rows = 0;
    Estimate nll;
    /// The coverage of the 90% intervals, or the accuracy of the most probable class.
    Estimate hits;
    std::optional<Estimate> engine_nll = std::nullopt;
    /// The network's NLL less the engine's, set by set, which leaves a far smaller error.
    std::optional<Estimate> gap = std::nullopt;
  };

  std::string model;
  Task task = Task::regression;
  Index columns = 0;
  int sets = 0;
  std::optional<PredictEngine> engine = std::nullopt;
  std::vector<Size> sizes = {};
  /// Over all sizes, as in `AnswerScores`.
  Reliability calibration = {};
  Reliability engine_calibration = {};
  Diagnostics warnings = {};
  Index queries = 50;  ///< For each data set; every size has the same ones.
};

struct ClusterEvaluation {
  struct Size {
    Index rows = 0;
    Estimate count_accuracy;  ///< Of the most probable count.
    Estimate confidence;      ///< That count's probability.
    Estimate ari;             ///< Without the rows that the prior threw far from their group.
  };

  std::string model;
  Index columns = 0;
  int sets = 0;
  std::vector<Size> sizes = {};
  /// Over all sizes: the most probable count's probability, by tenths, and how often it is right.
  Reliability calibration = {};
};

/// Both throw InputError for options that the model cannot meet.
[[nodiscard]] PredictEvaluation evaluate(const PredictModel& model,
                                         const EvaluateOptions& options = {});
[[nodiscard]] ClusterEvaluation evaluate(const ClusterModel& model,
                                         const EvaluateOptions& options = {});

/// For a terminal.
[[nodiscard]] std::string summary_text(const PredictEvaluation& evaluation);
[[nodiscard]] std::string summary_text(const ClusterEvaluation& evaluation);
/// A whole page with no script and no outside resource.
[[nodiscard]] std::string report_html(const PredictEvaluation& evaluation);
[[nodiscard]] std::string report_html(const ClusterEvaluation& evaluation);
/// One object on one line; docs/reference/command.md lists its keys.
[[nodiscard]] std::string to_json(const PredictEvaluation& evaluation);
[[nodiscard]] std::string to_json(const ClusterEvaluation& evaluation);
/// A row for each size: `rows`, then each figure and its `_error`, named as in the JSON.
[[nodiscard]] std::string to_csv(const PredictEvaluation& evaluation);
[[nodiscard]] std::string to_csv(const ClusterEvaluation& evaluation);

}  // namespace posterity
