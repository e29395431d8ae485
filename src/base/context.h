// The threads and the cancelling of the call in progress.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "posterity/matrix.h"

namespace posterity {

inline constexpr int max_threads = 1024;

/// A public function makes one from its options. For as long as it lives, all the work beneath that
/// function finds it, on whichever thread, so nothing is passed down. What a context leaves empty
/// it takes from the one around it. Seeds are not here: they change answers, so streams of random
/// numbers are passed in the open.
class Context {
 public:
  /// Throws InputError unless `threads` is empty or from 1 to `max_threads`.
  explicit Context(std::optional<int> threads, std::function<void()> poll = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// The threads that work may use: by default every core of this process, and 1 within a task of
  /// `parallel_for`.
  [[nodiscard]] static int threads();

  /// Calls the caller's `poll`, if this is the caller's thread and it was not just called. Once
  /// that has thrown, this throws the same on every thread. It is cheap enough for a middle loop.
  static void poll();

 private:
  struct Canceller;
  friend void parallel_for(Index, int, const std::function<void(Index)>&);
  explicit Context(std::shared_ptr<Canceller> canceller);

  const Context* outer_;
  std::optional<int> threads_;
  std::shared_ptr<Canceller> canceller_;
};

/// Runs task(0) .. task(count - 1) on up to `threads` threads, the caller's among them, and polls
/// before each. A thread costs some 50 microseconds to start, so pass 1 for less work than that.
/// The first exception stops the rest and is rethrown.
void parallel_for(Index count, int threads, const std::function<void(Index)>& task);

/// The same on the context's threads.
inline void parallel_for(Index count, const std::function<void(Index)>& task) {
  parallel_for(count, Context::threads(), task);
}

}  // namespace posterity
