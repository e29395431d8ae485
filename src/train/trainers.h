// What each architecture gives to the training loop.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "nn/recipe.h"
#include "train/own_prior.h"
#include "train/parameters.h"

namespace posterity {

/// Which of a step's data sets a process takes.
struct Share {
  int first = 0;
  int count = 0;
  std::int64_t step = 0;  ///< From 0, over all stages.
};

/// Adds the gradient of some data sets' mean loss to the parameters', and returns that loss.
using Lesson = std::function<double()>;

class Trainer {
 public:
  virtual ~Trainer() = default;

  /// Draws the data for a step. It runs while the step before does, so it must not read the
  /// weights. What becomes of set i may depend on `random` and on i alone.
  [[nodiscard]] virtual Lesson prepare(Share share, Random random) const = 0;
  /// A line of figures on the given number of data sets that no step learns from.
  [[nodiscard]] virtual std::string validate(int sets, Random random) const = 0;
};

/// A trainer creates its parameters, and may add what it measures of the prior to the metadata.
/// It throws InputError for a bad entry of [model].
struct TrainerSetup {
  Recipe& recipe;
  Parameters& parameters;
  int threads;
  const CheckedPrior* own;  ///< Given exactly when the recipe's prior is "own".
};

[[nodiscard]] std::unique_ptr<Trainer> make_slot_trainer(const TrainerSetup& setup);
[[nodiscard]] std::unique_ptr<Trainer> make_row_trainer(const TrainerSetup& setup);
[[nodiscard]] std::unique_ptr<Trainer> make_pfn_trainer(const TrainerSetup& setup);
[[nodiscard]] std::unique_ptr<Trainer> make_tabular_trainer(const TrainerSetup& setup);

}  // namespace posterity
