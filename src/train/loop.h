// The training loop that every network shares: stages, warm-up and decay, validation, checkpoints.
#pragma once

#include "posterity/train.h"
#include "train/trainers.h"

namespace posterity {

/// Runs the recipe's stages, and returns the model. Its metadata gains "step" and "training_sets".
/// A checkpoint is a model file that also holds the optimiser's state. Both hold `extra` too.
/// With more than one thread, each step's data is drawn during the step before.
[[nodiscard]] TensorFile run_training(const TrainerSetup& setup, const Trainer& trainer,
                                      const Tensors& extra, const std::filesystem::path& checkpoint,
                                      const TrainOptions& options);

/// Throws InputError if `path` holds anything but a model, or a model that may not be replaced.
void check_model_output(const std::filesystem::path& path, bool overwrite);

}  // namespace posterity
