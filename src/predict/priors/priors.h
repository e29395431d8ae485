#pragma once

#include "posterity/function_priors.h"

namespace posterity {

/// These throw InputError unless every setting is positive and finite.
void check(const GpPrior& prior);
void check(const GpHyperPrior& prior);
void check(const BnnPrior& prior);

}  // namespace posterity
