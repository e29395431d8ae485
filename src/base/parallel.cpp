#include "base/parallel.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "posterity/errors.h"

namespace posterity {

int thread_count(std::optional<int> requested) {
  if (requested) {
    if (*requested < 1 || *requested > max_threads) {
      throw InputError(fmt::format("threads must be at least 1 and at most {}, found {}.",
                                   max_threads, *requested));
    }
    return *requested;
  }
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(Index count, int threads, const std::function<void(Index)>& task,
                  const std::function<void()>& poll) {
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto work = [&](bool polls) {
    try {
      for (Index i = next++; i < count && !failed; i = next++) {
        if (polls && poll) poll();
        task(i);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      for (Index i = 1; i < std::min<Index>(threads, count); ++i) helpers.emplace_back(work, false);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // Under a cap on memory or processes, the threads that did start do the work.
    }
    work(true);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace posterity
