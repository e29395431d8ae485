#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "kernels/every_target.h"
#include "kernels/floats.h"

namespace posterity {
namespace {

constexpr Index dims = 3;

std::vector<float> tile_of(const float* rows, Index count, Index channels) {
  std::vector<float> tile(channels * tile_tokens);
  rows_to_tile(rows, count, channels, tile.data());
  return tile;
}

Index padded(Index count) { return count <= width_block ? width_block : tile_tokens; }

void check_attention(Index rows, Index count, Index width, bool sink, Arithmetic arithmetic,
                     Random& random) {
  const auto queries = normal_floats(rows * width, random);
  const auto reaches = normal_floats(rows * dims, random, 2);
  const auto here = normal_floats(rows * dims, random, 0.5);
  const auto keys = normal_floats(count * width, random);
  const auto values = normal_floats(count * width, random);
  auto there = normal_floats(count * dims, random, 0.5);
  for (Index j = 0; j < count; ++j) there[j * dims + dims - 1] = 0;  // As padding is.

  HeadMemory memory(count, width, arithmetic);
  for (Index first = 0; first < count; first += tile_tokens) {
    const Index own = std::min(tile_tokens, count - first);
    memory.keep(first, padded(own), tile_of(&keys[first * width], own, width).data(),
                tile_of(&values[first * width], own, width).data());
  }
  const bool halved = arithmetic == Arithmetic::bfloat16 && has_bfloat16();
  ASSERT_EQ(memory.paired(), halved);
  std::vector<float> out(width * tile_tokens);
  attend({tile_of(queries.data(), rows, width).data(), tile_of(reaches.data(), rows, dims).data(),
          tile_of(here.data(), rows, dims).data(), padded(rows), dims, -1, sink},
         memory, {there.data(), count, dims}, out.data());

  // The twin rounds queries, keys and values as the kernel does. What is left is the rounding of
  // each weight, by up to 2^-8 of itself, and single-precision scores of size 100 or less.
  const float scale = std::numbers::log2e_v<float> / std::sqrt(static_cast<float>(width));
  for (Index i = 0; i < rows; ++i) {
    double total = sink ? 1 : 0;
    std::vector<double> sums(width);
    std::vector<double> sizes(width);
    for (Index j = 0; j < count; ++j) {
      double score = 0;
      for (Index k = 0; k < width; ++k) {
        score += std::numbers::ln2 * rounded(scale * queries[i * width + k], halved) *
                 rounded(keys[j * width + k], halved);
      }
      for (Index d = 0; d < dims; ++d) {
        score -= std::exp(std::min<double>(reaches[i * dims + d] - 1, max_log_reach)) *
                 std::pow(here[i * dims + d] - there[j * dims + d], 2);
      }
      total += std::exp(score);
      for (Index c = 0; c < width; ++c) {
        sums[c] += std::exp(score) * rounded(values[j * width + c], halved);
        sizes[c] += std::exp(score) * std::abs(values[j * width + c]);
      }
    }
    for (Index c = 0; c < width; ++c) {
      ASSERT_NEAR(out[c * tile_tokens + i], sums[c] / total,
                  2e-5 + (halved ? 0x1p-8 * sizes[c] / total : 0));
    }
  }
}

// Counts straddle the pairs, the blocks and the chunks of keys, and rows the width of a vector.
TEST(AttentionKernel, EqualsThePlainSoftmax) {
  on_every_target([](Random& random) {
    for (const Arithmetic arithmetic : {Arithmetic::float32, Arithmetic::bfloat16}) {
      check_attention(1, 0, 8, true, arithmetic, random);
      for (const auto [rows, count, width] :
           {std::array<Index, 3>{3, 1, 8}, {17, 13, 16}, {16, 64, 128}, {32, 299, 24}}) {
        for (const bool sink : {false, true}) {
          check_attention(rows, count, width, sink, arithmetic, random);
        }
      }
    }
  });
}

}  // namespace
}  // namespace posterity
