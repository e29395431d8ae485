#include "kernels/boosting.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/every_target.h"

namespace posterity {
namespace {

TEST(Boosting, BinsAreThoseOfABinarySearch) {
  on_every_target([](Random& random) {
    std::vector<float> cuts(255);
    for (float& cut : cuts) cut = static_cast<float>(random.normal());
    std::ranges::sort(cuts);
    std::vector<float> cells{cuts[0], cuts[200], -9, 9};
    while (cells.size() < 48) cells.push_back(static_cast<float>(random.normal()));
    std::vector<std::uint8_t> bins(48);
    count_below(cuts, cells, bins.data());
    for (Index i = 0; i < 48; ++i)
      ASSERT_EQ(bins[i], std::ranges::lower_bound(cuts, cells[i]) - cuts.begin());
  });
}

TEST(Boosting, LeavesAreThoseOfOneRowAtATime) {
  on_every_target([](Random& random) {
    constexpr Index rows = 11 * bin_block;
    const auto byte_below = [&](Index end) { return static_cast<std::uint8_t>(random.below(end)); };
    std::vector<std::uint8_t> bins(5 * rows);
    for (std::uint8_t& bin : bins) bin = byte_below(256);
    std::vector<TreeFork> forks(255);
    for (Index k = 0; k < 255; ++k) forks[k] = {byte_below(5), byte_below(256), byte_below(k + 1)};
    std::vector<std::uint8_t> leaves(rows);
    find_leaves(forks, bins.data(), leaves);
    for (Index i = 0; i < rows; ++i) {
      int leaf = 0;
      for (int k = 0; k < 255; ++k) {
        if (leaf == forks[k].leaf && bins[forks[k].column * rows + i] > forks[k].bin) leaf = k + 1;
      }
      ASSERT_EQ(leaves[i], leaf);
    }
  });
}

// The histogram is that of all rows less that of the odd ones, and the twin reads the even rows.
TEST(Boosting, TheBestCutOfAHistogramIsThatOfItsRows) {
  on_every_target([](Random& random) {
    constexpr int rows = 120;
    constexpr float penalty = 2;
    constexpr float least = 4;
    for (int trial = 0; trial < 12; ++trial) {
      Histogram whole{
          .bins = 9, .columns = trial % 3 == 0 ? 3 : 21, .moments = trial % 2 == 0 ? 2 : 4};
      const Index width = whole.moments;
      std::vector<std::uint16_t> places(rows * whole.columns);
      for (Index at = 0; at < std::ssize(places); ++at)
        places[at] =
            static_cast<std::uint16_t>(random.below(9) * whole.stride() + at % whole.columns);
      std::vector<float> moments(rows * width);
      for (Index at = 0; at < std::ssize(moments); ++at)
        moments[at] =
            static_cast<float>(at % width == width - 1 ? random.uniform() : random.normal());
      std::vector<int> all;
      std::vector<int> odd;
      for (int i = 0; i < rows; ++i) {
        all.push_back(i);
        if (i % 2 == 1) odd.push_back(i);
      }
      std::vector<float> sums(2 * whole.size(), 7);
      Histogram part = whole;
      whole.sums = sums.data();
      part.sums = &sums[whole.size()];
      count_moments(all, places.data(), moments.data(), whole);
      count_moments(odd, places.data(), moments.data(), part);
      take_away(part.sums, whole);
      const BinCut found = best_cut(whole, penalty, least);

      const auto gain = [&](Index column, Index bin) {
        std::array<std::array<double, 4>, 2> sides{};
        for (Index i = 0; i < rows; i += 2) {
          const int side = places[i * whole.columns + column] / whole.stride() > bin ? 1 : 0;
          for (Index k = 0; k < width; ++k) sides[side][k] += moments[i * width + k];
        }
        double sum = 0;
        for (const auto& side : sides) {
          if (side[width - 1] < least) return 0.0;
          for (Index k = 0; k + 1 < width; ++k)
            sum += side[k] * side[k] / (side[width - 1] + penalty);
        }
        return sum;
      };
      double most = 0;
      for (Index at = 0; at < 9 * whole.columns; ++at) most = std::max(most, gain(at / 9, at % 9));
      ASSERT_GE(found.column, 0);
      EXPECT_NEAR(gain(found.column, found.bin), most, 1e-4);
      EXPECT_LT(best_cut(whole, penalty, rows).column, 0);
    }
  });
}

}  // namespace
}  // namespace posterity
