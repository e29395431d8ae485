// The training loop that every network shares: stages, warm-up and decay, validation, checkpoints.
#pragma once

#include "posterity/train.h"
#include "train/trainers.h"

namespace posterity {

/// Runs the recipe's stages, and returns the model. Its metadata gains "step" and "training_sets".
/// A checkpoint is a model file that also holds the optimiser's state.
[[nodiscard]] TensorFile run_training(const Recipe& recipe, Parameters& parameters,
                                      Trainer& trainer, const std::filesystem::path& checkpoint,
                                      const TrainOptions& options);

}  // namespace posterity
