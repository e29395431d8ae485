// The training loop that every network shares: AdamW, warm-up and decay, validation, checkpoints.
#pragma once

#include <functional>
#include <string>

#include "posterity/train.h"
#include "train/parameters.h"
#include "train/recipe.h"

namespace posterity {

struct Objective {
  /// Draws `batch` data sets, adds the gradient of their mean loss to the parameters', and returns
  /// that loss. It must depend on nothing but its arguments and the parameters' values.
  std::function<double(int batch, Random random)> add_gradient;
  /// A line of figures on the given number of fresh data sets.
  std::function<std::string(int sets, Random random)> validate;
};

/// Runs the recipe's stages. A checkpoint is a model file that also holds the optimiser's state.
void run_training(const Recipe& recipe, Parameters& parameters, const Objective& objective,
                  const std::filesystem::path& checkpoint, const TrainOptions& options);

}  // namespace posterity
