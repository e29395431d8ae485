#include "base/crew.h"

#include <exception>

namespace posterity {

Crew::~Crew() {
  {
    const std::scoped_lock lock(mutex_);
    is_dismissed_ = true;
  }
  called_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Crew::run(std::size_t helpers, const std::function<void()>& work) {
  {
    const std::scoped_lock lock(mutex_);
    work_ = &work;
    places_ = helpers;
  }
  called_.notify_all();
  try {
    while (threads_.size() < helpers) threads_.emplace_back([this] { serve(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Under a cap on memory or processes, the threads that did start do the work.
  }
  work();
  std::unique_lock lock(mutex_);
  places_ = 0;
  finished_.wait(lock, [this] { return working_ == 0; });
}

void Crew::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    called_.wait(lock, [this] { return places_ > 0 || is_dismissed_; });
    if (is_dismissed_) return;
    --places_;
    ++working_;
    lock.unlock();
    (*work_)();
    lock.lock();
    if (--working_ == 0) finished_.notify_one();
  }
}

}  // namespace posterity
