#include "kernels/tiles.h"

#include <gmock/gmock.h>

#include "kernels/every_target.h"
#include "kernels/floats.h"

namespace posterity {
namespace {

using testing::FloatNear;
using testing::Pointwise;

/// Passes rows through a kernel that works on their tile in place.
std::vector<float> through_tile(const std::vector<float>& rows, Index count, auto kernel) {
  const Index channels = std::ssize(rows) / count;
  std::vector<float> tile(channels * tile_tokens);
  rows_to_tile(rows.data(), count, channels, tile.data());
  kernel(tile.data(), count <= width_block ? width_block : tile_tokens);
  std::vector<float> out(rows.size());
  tile_to_rows(tile.data(), count, channels, out.data());
  return out;
}

// Both add the same terms in the same order, and `multiply` is held to the plain loop.
TEST(TileKernels, ProductsEqualThoseOfRows) {
  on_every_target([](Random& random) {
    constexpr Index inner = 22;
    constexpr Index width = 48;
    const auto right = normal_floats(inner * width, random);
    const auto bias = normal_floats(width, random);
    const AlignedFloats pairs = pair_rows(right.data(), inner, width);
    for (const Finish finish : {Finish::store, Finish::relu, Finish::add}) {
      for (const Index count : {1, 16, 17, 32}) {
        for (const Arithmetic arithmetic : {Arithmetic::float32, Arithmetic::bfloat16}) {
          const float* halves = arithmetic == Arithmetic::bfloat16 ? pairs.data() : nullptr;
          const auto left = normal_floats(count * inner, random);
          const auto before = normal_floats(count * width, random);
          const Product product{left.data(), right.data(), bias.data(), count,
                                inner,       width,        finish,      halves};
          auto wanted = before;
          multiply(product, wanted.data());

          std::vector<float> tile(inner * tile_tokens);
          rows_to_tile(left.data(), count, inner, tile.data());
          const TileWeights weights(right.data(), inner, width, arithmetic);
          EXPECT_EQ(wanted, through_tile(before, count, [&](float* out, Index tokens) {
                      multiply_tile(tile.data(), tokens, weights, bias.data(), finish, out);
                    }));
        }
      }
    }
  });
}

TEST(TileKernels, NormsEqualThoseOfRows) {
  on_every_target([](Random& random) {
    constexpr Index width = 48;
    const auto x = normal_floats(19 * width, random);
    const auto gain = normal_floats(width, random);
    const auto bias = normal_floats(width, random);
    std::vector<float> wanted(x.size());
    normalise_rows(x.data(), 19, width, gain.data(), bias.data(), wanted.data());
    const auto normalise = [&](float* tile, Index tokens) {
      normalise_tile(tile, {width, tokens}, gain.data(), bias.data(), tile);
    };
    EXPECT_THAT(through_tile(x, 19, normalise), Pointwise(FloatNear(1e-5F), wanted));
  });
}

TEST(TileKernels, TheGateEqualsItsFormula) {
  on_every_target([](Random& random) {
    constexpr Index width = 32;
    const auto x = normal_floats(19 * 2 * width, random, 8);
    const auto gated =
        through_tile(x, 19, [](float* tile, Index tokens) { gate_tile(tile, {width, tokens}); });
    for (Index row = 0; row < std::ssize(x); row += 2 * width) {
      for (Index at = row; at < row + width; ++at) {
        const double plain = x[at] / (1 + std::exp(-double{x[at]})) * x[at + width];
        EXPECT_NEAR(gated[at], plain, 1e-5 * std::abs(plain));
      }
    }
  });
}

}  // namespace
}  // namespace posterity
