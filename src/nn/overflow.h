// A model file's weights may be finite and still so large that a pass through them is not.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "posterity/errors.h"

namespace posterity {

/// Throws InputError if a network has given NaN, or a number that no trained one comes near.
template <class Numbers>
void refuse_overflow(const Numbers& outputs) {
  if (std::ranges::all_of(outputs, [](auto x) { return std::abs(x) < 1e15F; })) return;
  throw InputError("The model's weights overflow on this table, so it gives no answer.");
}

}  // namespace posterity
