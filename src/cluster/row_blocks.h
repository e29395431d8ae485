#pragma once

#include <algorithm>

#include "base/context.h"

namespace posterity {

/// Calls `task(first, end)` for each block of rows, on several threads if there are many.
void for_blocks(Index rows, const auto& task) {
  constexpr Index size = 1 << 13;
  parallel_for((rows + size - 1) / size,
               [&](Index block) { task(block * size, std::min(rows, (block + 1) * size)); });
}

}  // namespace posterity
