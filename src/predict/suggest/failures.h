// Results that stand for failed trials.
#pragma once

#include <span>

#include "posterity/suggest.h"

namespace posterity::suggestion {

/// How many of the finished trials, `ranked` from the best, did not fail. The others have a penalty
/// such as 1e6, or diverged, and lie so far off that no smooth function passes through both.
[[nodiscard]] Index count_successes(const Trials& trials, std::span<const Index> ranked);

}  // namespace posterity::suggestion
