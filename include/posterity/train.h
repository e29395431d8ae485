// Training a model, by a recipe or on a prior of your own. Link posterity::torch for this header.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "posterity/errors.h"
#include "posterity/predict.h"

namespace at {
class Tensor;
}

namespace posterity {

enum class Job : std::uint8_t { regression, classification, clustering };

/// A prior, as a function that draws one data set.
struct OwnPrior {
  /// It chooses the numbers of rows and columns, and takes all its randomness from the stream. The
  /// targets are numbers, classes counted from 0, or the rows' clusters; `num_classes` is not read.
  /// It is called on one thread at a time, and what it throws reaches the caller of `train`.
  std::function<DataSet(Random&)> sampler;
  Job job = Job::regression;
  std::string name = "own";
  std::string description = "A prior of your own";
  /// By default, up to the highest class in 2,000 draws.
  std::optional<int> classes = std::nullopt;
};

/// How long to train on a prior of your own.
struct Budget {
  double minutes = 10;  ///< Turned into steps by timing a few.
  std::optional<std::int64_t> steps = std::nullopt;
  std::uint64_t seed = 0;
};

/// Processes that train one model. Each takes an equal share of every batch, and only the first
/// reads and writes checkpoints and the model.
struct Team {
  int rank = 0;
  int size = 1;
  /// Replaces a tensor on the training device by its sum over the processes.
  std::function<void(const at::Tensor&)> sum = {};
};

struct TrainProgress {
  std::int64_t step = 0;
  std::int64_t steps = 0;
  double loss = 0;         ///< A running mean over recent steps.
  std::string validation;  ///< Figures on fixed fresh draws; empty except at a checkpoint.
};

/// The number format of the transformers' large products. Weights are always single precision.
enum class Precision : std::uint8_t {
  automatic,  ///< bfloat16 on a GPU, and on a processor that has instructions for it.
  float32,
  bfloat16,
};

struct TrainOptions {
  /// Defaults to the recipe's path, or the prior's name, with the extension .safetensors.
  std::optional<std::filesystem::path> output = std::nullopt;
  /// Defaults to the output's path with .checkpoint added. It is removed when training ends.
  std::optional<std::filesystem::path> checkpoint = std::nullopt;
  /// Continue from the checkpoint, if there is one, to the same weights as a run with as many
  /// threads that never stopped.
  bool resume = false;
  std::optional<int> threads = std::nullopt;
  /// Called after every step. What it throws ends the run and leaves the last checkpoint whole.
  std::function<void(const TrainProgress&)> progress = {};
  std::string device = "cpu";  ///< Or "cuda", or "cuda:1".
  Precision precision = Precision::automatic;
  /// A model, shipped or in a file, whose stages begin this recipe. Only the others are run.
  std::optional<std::string> start_from = std::nullopt;
  /// A folder that receives the model as it stands after each stage.
  std::optional<std::filesystem::path> snapshots = std::nullopt;
  /// The sampler, for a recipe whose prior is "own".
  std::optional<OwnPrior> prior = std::nullopt;
  Team team = {};
  /// Called now and then on the calling thread, from the start. What it throws ends the run.
  std::function<void()> poll = {};
  /// Replaces a recipe's seed, also in the copy that the model keeps. A `Budget` has its own.
  std::optional<std::uint64_t> seed = std::nullopt;
  /// Let the output and the snapshots replace older models. No other kind of file is ever replaced.
  bool overwrite = false;
};

/// Returns the path of the model written. Throws InputError for a bad recipe or checkpoint.
std::filesystem::path train(const std::filesystem::path& recipe, const TrainOptions& options = {});

/// Writes a recipe to suit the prior and the budget, and trains by it. The model's file holds that
/// recipe, and draws on which `evaluate` can test it. Throws InputError for a draw with NaN or of a
/// wrong shape.
std::filesystem::path train(const OwnPrior& prior, const Budget& budget = {},
                            const TrainOptions& options = {});

}  // namespace posterity
