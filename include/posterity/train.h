// Training a model from a recipe. Link posterity::torch for this header.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "posterity/errors.h"

namespace posterity {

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
  /// Defaults to the recipe's path with the extension .safetensors.
  std::optional<std::filesystem::path> output = std::nullopt;
  /// Defaults to the output's path with .checkpoint added. It is removed when training ends.
  std::optional<std::filesystem::path> checkpoint = std::nullopt;
  /// Continue from the checkpoint, to the same weights as a run that never stopped.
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
};

/// Returns the path of the model written. Throws InputError for a bad recipe or checkpoint.
std::filesystem::path train(const std::filesystem::path& recipe, const TrainOptions& options = {});

}  // namespace posterity
