// What each subcommand is asked to do, once its arguments are parsed.
#pragma once

#include <optional>
#include <string>

#include "commands/destinations.h"
#include "evaluate/draws.h"
#include "posterity/cluster.h"
#include "posterity/evaluate.h"
#include "posterity/schema.h"

namespace posterity::cli {

struct ClusterRequest {
  std::string file;
  ReadOptions reading;
  InputChoice choice;
  std::string model = ClusterModel::shipped().front();
  ClusterOptions options;
  std::optional<std::string> truth;    ///< The column of known classes.
  std::optional<std::string> start;    ///< The column of labels that an engine starts from.
  std::optional<std::string> weights;  ///< The column of relative weights.
  std::optional<std::string> known;    ///< The column with labels for some rows.
  bool stability = false;
  Destinations to;
};

struct AssignRequest {
  std::string fit;
  std::string file;
  ReadOptions reading;
  std::optional<std::string> weights;  ///< The column of relative weights, for the profiles.
  std::uint64_t seed = 0;
  Destinations to;
};

struct PredictRequest {
  std::string known_file;  ///< Or a saved fit.
  std::optional<std::string> new_file;
  ReadOptions reading;
  std::optional<std::string> target;
  std::optional<Task> task;
  InputChoice choice;
  std::string model = PredictModel::shipped().front();
  PredictOptions options;
  std::optional<int> folds;
  bool explain = false;
  std::optional<int> joint;
  /// The first flag given that only a new fit can take.
  std::optional<std::string> fitting_flag;
  Destinations to;
};

struct EvaluateRequest {
  std::string model;
  EvaluateOptions options;
  Destinations to;
};

struct SampleRequest {
  std::string source;  ///< A recipe or a model.
  std::optional<int> sets;
  DrawOptions options;
  std::optional<int> threads;  ///< A bound that drawing, on one thread, always keeps.
  Destinations to;
};

void run_cluster(ClusterRequest request);
void run_assign(AssignRequest request);
void run_predict(PredictRequest request);
void run_evaluate(const EvaluateRequest& request);
void run_sample(SampleRequest request);
void run_models(bool json);

}  // namespace posterity::cli
