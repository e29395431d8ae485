#pragma once

#include "posterity/function_priors.h"

namespace posterity {

/// These throw InputError unless every setting is positive and finite.
void check(const GpPrior& prior);
void check(const GpHyperPrior& prior);
void check(const BnnPrior& prior);
inline void check(const ObjectivePrior& /*prior*/) {}

/// Throws InputError unless a data set can have this shape.
void check_draw_shape(Index rows, Index columns);

}  // namespace posterity
