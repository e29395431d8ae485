// A way to end any work from outside, even a prediction, which has no progress to report.
#pragma once

#include <functional>
#include <utility>

namespace posterity::posthoc {

/// While it lives, work on this thread calls `poll` before each batch, each run of rows and each
/// pass through a network, forwards or backwards. What `poll` throws reaches the caller.
class ScopedPoll {
 public:
  explicit ScopedPoll(std::function<void()> poll)
      : poll_(std::move(poll)), outer_(std::exchange(current, this)) {}
  ScopedPoll(const ScopedPoll&) = delete;
  ScopedPoll& operator=(const ScopedPoll&) = delete;
  ~ScopedPoll() { current = outer_; }

  /// Calls the innermost one's, if there is one.
  static void poll() {
    if (current != nullptr) current->poll_();
  }

 private:
  static inline thread_local const ScopedPoll* current = nullptr;

  std::function<void()> poll_;
  const ScopedPoll* outer_;
};

}  // namespace posterity::posthoc
