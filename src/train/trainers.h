// What each architecture gives to the training loop.
#pragma once

#include <memory>
#include <string>

#include "train/parameters.h"
#include "train/recipe.h"

namespace posterity {

class Trainer {
 public:
  virtual ~Trainer() = default;

  /// Draws `sets` data sets, adds the gradient of their mean loss to the parameters', and returns
  /// that loss. It must depend on nothing but its arguments and the parameters' values.
  virtual double add_gradient(int sets, Random random) = 0;
  /// A line of figures on the given number of fresh data sets.
  [[nodiscard]] virtual std::string validate(int sets, Random random) const = 0;
};

/// A trainer creates its parameters, and may add what it measures of the prior to the metadata.
/// It throws InputError for a bad entry of [model].
struct TrainerSetup {
  Recipe& recipe;
  Parameters& parameters;
  int threads;
};

[[nodiscard]] std::unique_ptr<Trainer> make_slot_trainer(const TrainerSetup& setup);
[[nodiscard]] std::unique_ptr<Trainer> make_row_trainer(const TrainerSetup& setup);
[[nodiscard]] std::unique_ptr<Trainer> make_pfn_trainer(const TrainerSetup& setup);
[[nodiscard]] std::unique_ptr<Trainer> make_tabular_trainer(const TrainerSetup& setup);

}  // namespace posterity
