#pragma once

#include <functional>
#include <optional>

#include "posterity/matrix.h"

namespace posterity {

inline constexpr int max_threads = 1024;

/// `requested`, or else the number of cores this process may use. Throws InputError unless it is
/// from 1 to `max_threads`.
[[nodiscard]] int thread_count(std::optional<int> requested);

/// Runs task(0) .. task(count - 1) on up to `threads` threads, the caller's among them. A thread
/// costs some 50 microseconds to start, so pass 1 for less work than that. `poll` runs on the
/// calling thread before each of its tasks. The first exception stops the rest and is rethrown.
void parallel_for(Index count, int threads, const std::function<void(Index)>& task,
                  const std::function<void()>& poll = {});

}  // namespace posterity
