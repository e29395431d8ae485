#include "kernels/tiles.h"

#include <algorithm>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

/// One strip of the product, for one or two vectors of tokens.
template <bool paired, int vectors>
HWY_INLINE void multiply_strip(const float* tile, const float* strip, Index depth,
                               const float* bias, Finish finish, float* out) {
  for (Index c = 0; c < TileWeights::strip; c += register_lines) {
    Sums<Tag, register_lines, vectors> sums([&](int i, Index)
                                                HWY_ATTR { return all(bias[c + i]); });
    sums.add(
        tile, tile_tokens, 0, depth,
        [&](int i, Index k) { return strip[k * TileWeights::strip + c + i]; }, Term<paired>());
    sums.finish([&](int i, Index at, Vec sum)
                    HWY_ATTR { put(sum, finish, out + (c + i) * tile_tokens + at); });
  }
}

template <bool paired>
HWY_NOINLINE void multiply_all(const float* tile, Index tokens, const TileWeights& weights,
                               const float* bias, Finish finish, float* out) {
  const Index depth = weights.depth;
  if constexpr (paired) {
    thread_local AlignedFloats rounded;
    rounded.resize(std::max(std::ssize(rounded), depth * tile_tokens));
    float* pairs = rounded.data();
    for (Index at = 0; at < tokens; at += lanes()) {
      for (Index k = 0; k < depth; ++k) {
        const float* two = tile + 2 * k * tile_tokens + at;
        store(pair_lanes(load(two), load(two + tile_tokens)), pairs + k * tile_tokens + at);
      }
    }
    tile = pairs;
  }
  for (Index c = 0; c < weights.width; c += TileWeights::strip) {
    const float* strip = &weights.entries[c * depth];
    float* own = out + c * tile_tokens;
    Index at = 0;
    for (; at + lanes() < tokens; at += 2 * lanes()) {
      multiply_strip<paired, 2>(tile + at, strip, depth, bias + c, finish, own + at);
    }
    if (at < tokens) multiply_strip<paired, 1>(tile + at, strip, depth, bias + c, finish, own + at);
  }
}

}  // namespace

void multiply_tile_simd(const float* tile, Index tokens, const TileWeights& weights,
                        const float* bias, Finish finish, float* out) {
  if (weights.paired) return multiply_all<has_pairs>(tile, tokens, weights, bias, finish, out);
  multiply_all<false>(tile, tokens, weights, bias, finish, out);
}

void normalise_tile_simd(const float* x, TileShape shape, const float* gain, const float* bias,
                         float* out) {
  const Vec share = all(1 / static_cast<float>(shape.channels));
  for (Index at = 0; at < shape.tokens; at += lanes()) {
    // In four parts, so that the additions overlap.
    const auto mean_of = [&](auto add) HWY_ATTR {
      Vec parts[4] = {all(0), all(0), all(0), all(0)};
      for (Index c = 0; c < shape.channels; c += 4) {
        for (int k = 0; k < 4; ++k) parts[k] = add(load(x + (c + k) * tile_tokens + at), parts[k]);
      }
      return hn::Mul(hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])), share);
    };
    const Vec mean = mean_of([](Vec value, Vec sum) HWY_ATTR { return hn::Add(value, sum); });
    const Vec variance = mean_of([&](Vec value, Vec sum) HWY_ATTR {
      return hn::MulAdd(hn::Sub(value, mean), hn::Sub(value, mean), sum);
    });
    const Vec factor = hn::Div(all(1), hn::Sqrt(hn::Add(variance, all(norm_epsilon))));
    for (Index c = 0; c < shape.channels; ++c) {
      const Vec standard = hn::Mul(hn::Sub(load(x + c * tile_tokens + at), mean), factor);
      store(hn::MulAdd(standard, all(gain[c]), all(bias[c])), out + c * tile_tokens + at);
    }
  }
}

void gate_tile_simd(float* x, TileShape shape) {
  const Index size = shape.channels * tile_tokens;
  for (Index first = 0; first < shape.tokens; first += lanes()) {
    for (Index at = first; at < size; at += tile_tokens) {
      const Vec gate = load(x + at);
      const Vec product = hn::Mul(gate, load(x + size + at));
      store(hn::Div(product, hn::Add(all(1), limited_exp(hn::Neg(gate)))), x + at);
    }
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(multiply_tile_simd);
HWY_EXPORT(normalise_tile_simd);
HWY_EXPORT(gate_tile_simd);

void rows_to_tile(const float* rows, Index count, Index channels, float* tile) {
  for (Index c = 0; c < channels; ++c, tile += tile_tokens) {
    std::fill_n(tile, tile_tokens, 0.0F);
    for (Index i = 0; i < count; ++i) tile[i] = rows[i * channels + c];
  }
}

void tile_to_rows(const float* tile, Index count, Index channels, float* rows) {
  for (Index i = 0; i < count; ++i, rows += channels) {
    for (Index c = 0; c < channels; ++c) rows[c] = tile[c * tile_tokens + i];
  }
}

TileWeights::TileWeights(const float* matrix, Index rows, Index columns, Arithmetic arithmetic)
    : depth(rows), width(columns) {
  AlignedFloats pairs;
  if (arithmetic == Arithmetic::bfloat16) pairs = pair_rows(matrix, rows, width);
  if (!pairs.empty()) {
    paired = true;
    depth /= 2;
    matrix = pairs.data();
  }
  entries.resize(depth * width);
  for (Index c = 0; c < width; c += strip) {
    for (Index k = 0; k < depth; ++k) {
      std::copy_n(matrix + k * width + c, strip, &entries[c * depth + k * strip]);
    }
  }
}

void multiply_tile(const float* tile, Index tokens, const TileWeights& weights, const float* bias,
                   Finish finish, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_tile_simd)(tile, tokens, weights, bias, finish, out);
}

void normalise_tile(const float* x, TileShape shape, const float* gain, const float* bias,
                    float* out) {
  HWY_DYNAMIC_DISPATCH(normalise_tile_simd)(x, shape, gain, bias, out);
}

void gate_tile(float* x, TileShape shape) { HWY_DYNAMIC_DISPATCH(gate_tile_simd)(x, shape); }

}  // namespace posterity
#endif
