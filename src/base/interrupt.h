#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <thread>
#include <utility>

namespace posterity {

/// Lets long tasks on many threads honour a `poll` that may run only on the thread that made this.
class Interrupt {
 public:
  explicit Interrupt(std::function<void()> poll = {}) : poll_(std::move(poll)) {}

  /// Polls, if on the right thread and not just done. Once `poll` has thrown, throws on any thread.
  void check() {
    if (stopped_) std::rethrow_exception(reason_);
    if (!poll_ || std::this_thread::get_id() != owner_) return;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_poll_) return;
    next_poll_ = now + std::chrono::milliseconds(20);
    try {
      poll_();
    } catch (...) {
      reason_ = std::current_exception();
      stopped_ = true;
      throw;
    }
  }

 private:
  std::function<void()> poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_poll_;
  std::exception_ptr reason_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace posterity
