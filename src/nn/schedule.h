// How threads share the work of a transformer.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>

#include "base/context.h"
#include "kernels/tiles.h"

namespace posterity {

/// Runs task(stage, part) for every part of every stage, and begins none before the stage before it
/// has ended. Otherwise as `parallel_for`, but the threads start only once: a stage of a small
/// transformer is over sooner than a thread wakes.
inline void run_stages(Index stages, Index parts, int threads,
                       const std::function<void(Index, Index)>& task) {
  std::atomic<Index> next = 0;
  std::atomic<Index> done = 0;
  std::atomic<bool> failed = false;
  // Tasks are taken in order, so those that one waits for are already running.
  const auto work = [&](Index /*worker*/) {
    try {
      for (Index i = next++; i < stages * parts && !failed; i = next++) {
        Context::poll();
        while (done < i - i % parts && !failed) std::this_thread::yield();
        if (failed) return;
        task(i / parts, i % parts);
        ++done;
      }
    } catch (...) {
      failed = true;
      throw;
    }
  };
  parallel_for(std::min<Index>(threads, parts), threads, work);
}

/// Calls answer(first, count) for parts of some queries: whole tiles, and few enough that a part's
/// results stay in the cache.
inline void for_query_parts(Index queries, const std::function<void(Index, Index)>& answer) {
  constexpr Index rows = 2 * tile_tokens;
  const auto task = [&](Index part) { answer(part * rows, std::min(rows, queries - part * rows)); };
  parallel_for((queries + rows - 1) / rows, task);
}

}  // namespace posterity
