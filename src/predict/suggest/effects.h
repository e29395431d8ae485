// How a model's forecast depends on each input.
#pragma once

#include "predict/suggest/surrogate.h"

namespace posterity::suggestion {

/// One for each input, with forecasts of the loss along lines through `best`, a trial's values.
[[nodiscard]] std::vector<Effect> measure_effects(const Space& space, const Surrogate& surrogate,
                                                  std::span<const double> best, Random random);

}  // namespace posterity::suggestion
