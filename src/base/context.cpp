#include "base/context.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include "base/cores.h"
#include "base/crew.h"
#include "base/option_checks.h"

namespace posterity {
namespace {

thread_local const Context* current = nullptr;
/// Kept between loops for as long as this thread has a context, so no thread outlives a public
/// call.
thread_local std::unique_ptr<Crew> idle_crew;

/// Often enough for Ctrl-C to feel immediate, and seldom enough to cost nothing.
constexpr std::chrono::milliseconds poll_interval{20};

}  // namespace

struct Context::Canceller {
  std::function<void()> poll;
  std::thread::id owner = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_poll;
  std::exception_ptr reason;
  std::atomic<bool> stopped = false;
};

Context::Context(std::optional<int> threads, std::function<void()> poll)
    : outer_(current), threads_(threads) {
  if (threads) require_range("threads", *threads, 1, max_threads);
  if (outer_ != nullptr) {
    if (!threads_) threads_ = outer_->threads_;
    canceller_ = outer_->canceller_;
  }
  if (poll) {
    canceller_ = std::make_shared<Canceller>();
    canceller_->poll = std::move(poll);
  }
  current = this;
}

Context::Context(std::shared_ptr<Canceller> canceller)
    : outer_(std::exchange(current, this)), threads_(1), canceller_(std::move(canceller)) {}

Context::~Context() {
  current = outer_;
  if (current == nullptr) idle_crew.reset();
}

int Context::threads() {
  return current != nullptr && current->threads_ ? *current->threads_ : default_threads();
}

void Context::poll() {
  if (current == nullptr || !current->canceller_) return;
  Canceller& canceller = *current->canceller_;
  if (canceller.stopped) std::rethrow_exception(canceller.reason);
  if (std::this_thread::get_id() != canceller.owner) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < canceller.next_poll) return;
  canceller.next_poll = now + poll_interval;
  try {
    canceller.poll();
  } catch (...) {
    canceller.reason = std::current_exception();
    canceller.stopped = true;
    throw;
  }
}

void parallel_for(Index count, int threads, const std::function<void(Index)>& task) {
  const auto canceller = current != nullptr ? current->canceller_ : nullptr;
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto work = [&] {
    const Context worker(canceller);
    try {
      for (Index i = next++; i < count && !failed; i = next++) {
        Context::poll();
        task(i);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  if (const Index workers = std::min<Index>(threads, count); workers > 1) {
    std::unique_ptr<Crew> crew = idle_crew ? std::move(idle_crew) : std::make_unique<Crew>();
    crew->run(workers - 1, std::ref(work));
    if (current != nullptr) idle_crew = std::move(crew);
  } else {
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace posterity
