#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "base/log_gamma.h"
#include "base/radix_sort.h"
#include "posterity/errors.h"
#include "posterity/random.h"

namespace posterity {
namespace {

TEST(LogGamma, EqualsTheStandardLibrary) {
  for (const double x : {0.01, 0.5, 1.0, 2.7, 7.99, 8.0, 150.5, 2e4}) {
    EXPECT_NEAR(log_gamma(x), std::lgamma(x), 1e-10);
    for (int dims = 1; dims <= 12; ++dims) {
      double sum = 0;
      for (int j = 0; j < dims; ++j) sum += std::lgamma((x + dims - 1 - j) / 2);
      EXPECT_NEAR(log_multi_gamma(x + dims - 1, dims), sum, 1e-8) << x << " in " << dims;
    }
  }
}

TEST(SortByKey, EqualsAStableSortOfTheNumbers) {
  Random random(1);
  for (const Index count : {0, 1, 24, 25, 5000, 140000}) {
    std::vector<std::pair<double, Index>> numbers;
    std::vector<Keyed> keyed;
    for (Index i = 0; i < count; ++i) {
      const double x = random.chance(0.5) ? std::round(random.normal())
                                          : random.normal() * random.log_uniform(1e-150, 1e150);
      numbers.emplace_back(x, i);
      keyed.push_back({order_key(x), i});
    }
    std::ranges::sort(numbers);
    std::vector<Keyed> by_number = keyed;
    sort_by_key(keyed);
    sort_by_number(by_number);
    for (Index i = 0; i < count; ++i) {
      ASSERT_EQ(std::pair(from_order_key(keyed[i].key), keyed[i].item), numbers[i]);
      ASSERT_EQ(by_number[i].item, keyed[i].item);
    }
  }
}

TEST(ParallelFor, RunsEachTaskOnceAndPassesOnAFailure) {
  std::vector<int> runs(100);
  parallel_for(100, 3, [&](Index i) { ++runs[i]; });
  EXPECT_EQ(runs, std::vector<int>(100, 1));
  const auto fail = [](Index i) {
    if (i == 50) throw InputError("fifty");
  };
  EXPECT_THROW(parallel_for(100, 3, fail), InputError);
}

}  // namespace
}  // namespace posterity
