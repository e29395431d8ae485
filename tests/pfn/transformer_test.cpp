#include "nn/transformer.h"

#include <gtest/gtest.h>

#include <map>
#include <stdexcept>

#include "base/context.h"
#include "kernels/floats.h"
#include "nn/schedule.h"

namespace posterity {
namespace {

class EitherStyle : public testing::TestWithParam<BlockStyle> {
 protected:
  Transformer make(Arithmetic arithmetic) {
    const auto source = [&](const std::string& name, const std::vector<std::int64_t>& shape) {
      const Index count = shape[0] * (shape.size() == 2 ? shape[1] : 1);
      return weights.try_emplace(name, normal_floats(count, random, 0.3)).first->second.data();
    };
    return {
        source,
        "t",
        {.width = 32, .heads = 2, .hidden = 16, .blocks = 3, .coordinates = 2, .style = GetParam()},
        arithmetic};
  }

  Floats finished(Arithmetic arithmetic, int threads) {
    Tokens context = tokens;
    const Context on(threads);
    static_cast<void>(make(arithmetic).read(context, {.finish = true}));
    return context.states;
  }

  Random random{3};
  std::map<std::string, Floats> weights;
  Tokens tokens{normal_floats(300 * 32, random), normal_floats(300 * 2, random)};
};

// A token that was read sees the same keys as its copy among the queries, by another path: through
// every block at once with the others, and not from the cache.
TEST_P(EitherStyle, AQueryFromTheCacheEqualsItsTwinInTheContext) {
  for (const Arithmetic arithmetic : {Arithmetic::float32, Arithmetic::bfloat16}) {
    const Transformer transformer = make(arithmetic);
    Tokens context = tokens;
    Tokens queries = tokens;
    transformer.answer(transformer.read(context), queries);
    EXPECT_NE(queries.states, tokens.states);
    EXPECT_EQ(queries.states, finished(arithmetic, 3));
  }
}

// Each of some twenty products in a row rounds its factors by about 2^-9 of themselves.
TEST_P(EitherStyle, Bfloat16StaysNearFloat32) {
  const Floats wanted = finished(Arithmetic::float32, 1);
  const Floats found = finished(Arithmetic::bfloat16, 1);
  double gaps = 0;
  double squares = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    gaps += std::pow(found[i] - wanted[i], 2);
    squares += std::pow(wanted[i], 2);
  }
  EXPECT_LT(std::sqrt(gaps / squares), std::sqrt(20) * 0x1p-9);
  EXPECT_EQ(gaps > 0, has_bfloat16());
}

INSTANTIATE_TEST_SUITE_P(Transformer, EitherStyle,
                         testing::Values(BlockStyle::gated, BlockStyle::classic));

TEST(Stages, NoneBeginsBeforeTheLastHasEnded) {
  std::atomic<Index> ended = 0;
  const auto task = [&](Index stage, Index /*part*/) {
    EXPECT_GE(ended, 5 * stage);
    std::this_thread::yield();
    ++ended;
  };
  run_stages(20, 5, 4, task);
  EXPECT_EQ(ended, 100);
}

TEST(Stages, AnExceptionReleasesTheThreadsThatWait) {
  const auto fail = [] { throw std::runtime_error("stopped"); };
  const auto failing = [&](Index stage, Index part) {
    if (stage == 2 && part == 1) fail();
    EXPECT_LE(stage, 2);
  };
  EXPECT_THROW(run_stages(9, 3, 3, failing), std::runtime_error);
  // The caller polls when it takes a task, so these wait until it has.
  std::atomic<bool> polled = false;
  const auto waiting = [&](Index, Index) { polled.wait(false); };
  const auto poll = [&] {
    polled = true;
    polled.notify_all();
    fail();
  };
  const Context context(3, poll);
  EXPECT_THROW(run_stages(9, 3, 3, waiting), std::runtime_error);
}

}  // namespace
}  // namespace posterity
