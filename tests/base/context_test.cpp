#include "base/context.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

#include "posterity/errors.h"

namespace posterity {
namespace {

TEST(Context, TakesWhatItLeavesEmptyFromTheOneAroundIt) {
  const Context outer(3, [] { throw std::domain_error("stop"); });
  {
    const Context inner(std::nullopt);
    EXPECT_EQ(Context::threads(), 3);
    const Context innermost(2);
    EXPECT_EQ(Context::threads(), 2);
    EXPECT_THROW(Context::poll(), std::domain_error);
  }
  EXPECT_EQ(Context::threads(), 3);
  EXPECT_THROW(Context(std::optional(0)), InputError);
  EXPECT_EQ(Context::threads(), 3);
}

TEST(Context, GivesEachTaskOneThread) {
  const Context context(3);
  std::atomic<int> sum = 0;
  parallel_for(50, [&](Index) { sum += Context::threads(); });
  EXPECT_EQ(sum, 50);
}

TEST(Context, KeepsItsThreadsFromLoopToLoop) {
  const auto helpers_earlier_loops = [] {
    thread_local int loops = 0;
    const std::thread::id caller = std::this_thread::get_id();
    std::latch both(2);
    int seen = -1;
    parallel_for(2, 2, [&](Index) {
      both.arrive_and_wait();
      if (std::this_thread::get_id() != caller) seen = loops++;
    });
    return seen;
  };
  for (int call = 0; call < 2; ++call) {
    const Context context(2);
    for (int loop = 0; loop < 3; ++loop) EXPECT_EQ(helpers_earlier_loops(), loop);
  }
  EXPECT_EQ(helpers_earlier_loops(), 0);
}

TEST(Context, EndsLongTasksOnEveryThreadButPollsOnlyOnTheCallers) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> other_began = false;
  const Context context(2, [&] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    if (other_began) throw std::domain_error("stop");
  });
  const auto endless = [&](Index) {
    if (std::this_thread::get_id() != caller) other_began = true;
    while (true) Context::poll();
  };
  EXPECT_THROW(parallel_for(2, endless), std::domain_error);
}

}  // namespace
}  // namespace posterity
