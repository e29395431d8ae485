// Writes recipes: for a user's own prior, and for another seed.
#pragma once

#include <string>

#include "nn/recipe.h"
#include "train/own_prior.h"

namespace posterity {

struct Resources {
  double core_minutes = 0;  ///< Of all threads and processes together.
  bool gpu = false;
  int processes = 1;
};

/// The text of a recipe with one stage of `steps`. Its ranges are those of the prior's survey, and
/// its network is as large as the resources can train well.
[[nodiscard]] std::string plan_recipe(const CheckedPrior& prior, const Resources& resources,
                                      std::int64_t steps, std::uint64_t seed);

/// A new seed goes into the recipe's text too, which loses its comments by that.
void replace_seed(Recipe& recipe, std::uint64_t seed);

}  // namespace posterity
