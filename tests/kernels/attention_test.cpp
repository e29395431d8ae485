#include "kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/every_target.h"

namespace posterity {
namespace {

std::vector<float> normals(Index count, Random& random, double sd = 1) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(sd * random.normal());
  return values;
}

// Counts straddle the blocks of 8 keys and the chunks of 128, and rows the width of a vector.
TEST(AttentionKernels, AttendEqualsThePlainSoftmax) {
  on_every_target([](Random& random) {
    for (const auto [rows, count, key_width, value_width] :
         {std::array<Index, 4>{1, 0, 8, 8}, {3, 1, 9, 8}, {17, 13, 26, 16}, {35, 300, 16, 24}}) {
      const Index line = (count + key_block - 1) / key_block * key_block;
      const auto queries = normals(rows * key_width, random);
      const auto keys = normals(key_width * line, random);
      const auto values = normals(count * value_width, random);
      auto sinks = normals(rows, random, 5);
      if (count > 0) sinks[0] = -1e30F;
      const Index stride = value_width + 3;
      std::vector<float> out(rows * stride, 7);
      attend({queries.data(), sinks.data(), keys.data(), values.data(), rows, count, key_width,
              value_width},
             out.data(), stride);

      for (Index i = 0; i < rows; ++i) {
        double total = std::exp(static_cast<double>(sinks[i]));
        std::vector<double> sums(value_width);
        for (Index j = 0; j < count; ++j) {
          double score = 0;
          for (Index k = 0; k < key_width; ++k) {
            score += queries[i * key_width + k] * keys[k * line + j];
          }
          total += std::exp(score);
          for (Index c = 0; c < value_width; ++c) {
            sums[c] += std::exp(score) * values[j * value_width + c];
          }
        }
        for (Index c = 0; c < stride; ++c) {
          EXPECT_NEAR(out[i * stride + c], c < value_width ? sums[c] / total : 7, 2e-5);
        }
      }
    }
  });
}

TEST(AttentionKernels, GateAndExponentialEqualTheirFormulas) {
  on_every_target([](Random& random) {
    constexpr Index width = 32;
    const auto x = normals(6 * width, random, 8);
    std::vector<float> gated(3 * width);
    gate_rows(x.data(), 3, width, gated.data());
    for (Index i = 0; i < 3 * width; ++i) {
      const double gate = x[i / width * 2 * width + i % width];
      const double plain =
          gate / (1 + std::exp(-gate)) * x[(i / width * 2 + 1) * width + i % width];
      EXPECT_NEAR(gated[i], plain, 1e-5 * std::abs(plain));
    }
    auto powers = x;
    exponentiate(powers);
    for (std::size_t i = 0; i < x.size(); ++i) EXPECT_NEAR(powers[i] / std::exp(x[i]), 1, 1e-5);
  });
}

TEST(AttentionKernels, BellMassesEqualTheirFormula) {
  on_every_target([](Random& random) {
    const auto positions = normals(48, random);
    const auto offsets = normals(48, random);
    auto masses = normals(48, random);
    std::vector<double> plain(48);
    for (int i = 0; i < 48; ++i) {
      plain[i] = std::exp(masses[i] + offsets[i]) *
                 std::pow(1 + std::pow((positions[i] - 0.3) * 1.5, 2), -4);
    }
    bell_masses({.centre = 0.3F, .sharpness = 1.5F, .power = 4}, positions.data(), offsets.data(),
                masses);
    const double largest = std::ranges::max(plain);
    for (int i = 0; i < 48; ++i) EXPECT_NEAR(masses[i] * largest / plain[i], 1, 2e-5);
  });
}

}  // namespace
}  // namespace posterity
