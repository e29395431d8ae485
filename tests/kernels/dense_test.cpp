#include "kernels/dense.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/every_target.h"
#include "kernels/floats.h"
#include "kernels/neighbours.h"

namespace posterity {
namespace {

// Sums of up to 50 single-precision terms of size 10 or less, each good to 6e-8.
constexpr double tolerance = 5e-5;

TEST(DenseKernels, ProductsEqualThePlainLoop) {
  on_every_target([](Random& random) {
    for (const Finish finish : {Finish::store, Finish::relu, Finish::add}) {
      for (const Index rows : {1, 4, 7, 13}) {
        for (const Index width : {16, 32, 48, 80}) {
          const Index inner = 1 + random.below(50);
          const auto left = normal_floats(rows * inner, random);
          const auto right = normal_floats(inner * width, random);
          const auto bias = normal_floats(width, random);
          const auto before = normal_floats(rows * width, random);
          const AlignedFloats pairs = pair_rows(right.data(), inner, width);
          ASSERT_EQ(pairs.empty(), !has_bfloat16() || inner % 2 == 1);
          for (const bool halved : {false, !pairs.empty()}) {
            auto out = before;
            multiply({left.data(), right.data(), bias.data(), rows, inner, width, finish,
                      halved ? pairs.data() : nullptr},
                     out.data());
            for (Index at = 0; at < rows * width; ++at) {
              double sum = bias[at % width] + (finish == Finish::add ? before[at] : 0);
              for (Index k = 0; k < inner; ++k) {
                sum += rounded(left[at / width * inner + k], halved) *
                       rounded(right[k * width + at % width], halved);
              }
              ASSERT_NEAR(out[at], finish == Finish::relu ? std::max(sum, 0.0) : sum, tolerance);
            }
          }
        }
      }
    }
  });
}

TEST(DenseKernels, NormalisingEqualsThePlainLoop) {
  on_every_target([](Random& random) {
    constexpr Index width = 48;
    const auto x = normal_floats(3 * width, random);
    const auto gain = normal_floats(width, random);
    const auto bias = normal_floats(width, random);
    std::vector<float> out(x.size());
    normalise_rows(x.data(), 3, width, gain.data(), bias.data(), out.data());
    for (Index start = 0; start < 3 * width; start += width) {
      double mean = 0;
      double variance = 1e-5;
      for (Index j = 0; j < width; ++j) mean += x[start + j] / width;
      for (Index j = 0; j < width; ++j) variance += std::pow(x[start + j] - mean, 2) / width;
      for (Index j = 0; j < width; ++j) {
        const double standard = (x[start + j] - mean) / std::sqrt(variance);
        ASSERT_NEAR(out[start + j], standard * gain[j] + bias[j], tolerance);
      }
    }
  });
}

TEST(DenseKernels, JoiningAndAttendingEqualThePlainLoops) {
  on_every_target([](Random& random) {
    constexpr Index width = 32;
    for (const Index count : {1, 5}) {
      const auto pairs = normal_floats(count * count * width, random);
      const auto logits = normal_floats(count * count * width, random);
      const auto first = normal_floats(count * width, random);
      const auto second = normal_floats(count * width, random);
      std::vector<float> joined(pairs.size());
      std::vector<float> attended(2 * first.size());
      join_pairs(pairs.data(), first.data(), second.data(), count, width, joined.data());
      attend_pairs(logits.data(), pairs.data(), second.data(), count, width, attended.data());
      for (Index a = 0; a < count; ++a) {
        for (Index j = 0; j < width; ++j) {
          double weights = 0;
          double weighted = 0;
          double plain = 0;
          for (Index b = 0; b < count; ++b) {
            const Index at = (a * count + b) * width + j;
            const double value = pairs[at] + second[b * width + j];
            ASSERT_NEAR(joined[at], std::max(value + first[a * width + j], 0.0), tolerance);
            weights += std::exp(logits[at]);
            weighted += std::exp(logits[at]) * value;
            plain += pairs[at];
          }
          ASSERT_NEAR(attended[2 * a * width + j], weighted / weights, tolerance);
          ASSERT_NEAR(attended[(2 * a + 1) * width + j], plain / 8, tolerance);
        }
      }
    }
  });
}

TEST(DenseKernels, SquashingEqualsItsFormula) {
  on_every_target([](Random& random) {
    std::vector<float> x = normal_floats(32, random);
    std::ranges::copy(std::vector<float>{0, 1e9, -INFINITY, NAN, -300}, x.begin());
    std::vector<float> out = x;
    squash(out);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double size = std::isnan(x[i]) ? 0 : std::min<double>(std::log1p(std::abs(x[i])), 10);
      ASSERT_NEAR(out[i], std::copysign(size, x[i]), tolerance);
    }
  });
}

// Coordinates are small whole numbers, so distances are exact in 12 bits and ties abound.
TEST(NeighbourKernel, EqualsSortingAllDistances) {
  on_every_target([](Random& random) {
    for (const Index rows : {3, 16, 45, 203}) {
      Matrix points(rows, 3);
      std::generate_n(points.data(), rows * 3, [&] {
        return rows == 45 && random.chance(0.1) ? NAN : static_cast<double>(random.below(9));
      });
      // The long table lies along a line, so that whole groups of rows are passed over.
      for (Index i = 0; rows == 203 && i < rows; ++i) {
        points(i, 0) += std::floor(static_cast<double>(i) / 4);
        if (i % 50 == 49) points(i, 1) = NAN;
      }
      const std::vector<Neighbour> found = nearest_neighbours(points, 2);
      for (int i = 0; i < rows; ++i) {
        std::vector<std::pair<double, int>> others;
        for (int other = 0; other < rows; ++other) {
          double square = 0;
          for (int j = 0; j < 3; ++j) {
            const double gap = points(i, j) - points(other, j);
            square += std::isnan(gap) ? 2 : gap * gap;
          }
          if (other != i) others.emplace_back(square, other);
        }
        std::ranges::sort(others);
        for (int k = 0; k < neighbour_count; ++k) {
          const Neighbour& neighbour = found[i * neighbour_count + k];
          ASSERT_EQ(neighbour.row, k < rows - 1 ? others[k].second : i);
          if (k < rows - 1) {
            ASSERT_EQ(neighbour.squared_distance, others[k].first);
          }
        }
      }
    }
  });
}

}  // namespace
}  // namespace posterity
