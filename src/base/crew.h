// Threads that wait between jobs. One that is woken starts within 30 microseconds, whereas a new
// one is often put on its maker's core, and waits there for milliseconds.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace posterity {

class Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  /// Runs `work`, which must not throw, on this thread and on up to `helpers` others. Those that
  /// have not begun when this thread is done stay out.
  void run(std::size_t helpers, const std::function<void()>& work);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable called_;
  std::condition_variable finished_;
  const std::function<void()>* work_ = nullptr;
  std::size_t places_ = 0;
  std::size_t working_ = 0;
  bool is_dismissed_ = false;
  std::vector<std::thread> threads_;  // libc++ has no jthread before its release 20.
};

}  // namespace posterity
