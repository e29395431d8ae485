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

template <bool paired, int vectors>
HWY_INLINE void multiply_tokens(const Product& p, const float* left, float* out) {
  for (Index c = 0; c < p.width; c += register_lines) {
    const float* right = (paired ? p.pairs : p.right) + c;
    Sums<Tag, register_lines, vectors> sums([&](int i, Index)
                                                HWY_ATTR { return all(p.bias[c + i]); });
    sums.add(
        left, tile_tokens, 0, paired ? p.inner / 2 : p.inner,
        [&](int i, Index k) {
          // No processor foresees this path, down a column of weights.
          if (i == 0)
            __builtin_prefetch(right + k * p.width + std::min(p.width - 1 - c, Index{31}), 0, 2);
          return right[k * p.width + i];
        },
        Term<paired>());
    sums.finish([&](int i, Index at, Vec sum)
                    HWY_ATTR { put(sum, p.finish, out + (c + i) * tile_tokens + at); });
  }
}

template <bool paired>
HWY_NOINLINE void multiply_all(Product p, float* out) {
  if constexpr (paired) {
    thread_local AlignedFloats rounded;
    rounded.resize(std::max(std::ssize(rounded), p.inner / 2 * tile_tokens));
    float* pairs = rounded.data();
    for (Index at = 0; at < p.rows; at += lanes()) {
      for (Index k = 0; k < p.inner / 2; ++k) {
        const float* two = p.left + 2 * k * tile_tokens + at;
        store(pair_lanes(load(two), load(two + tile_tokens)), pairs + k * tile_tokens + at);
      }
    }
    p.left = pairs;
  }
  Index at = 0;
  for (; at + lanes() < p.rows; at += 2 * lanes()) {
    multiply_tokens<paired, 2>(p, p.left + at, out + at);
  }
  if (at < p.rows) multiply_tokens<paired, 1>(p, p.left + at, out + at);
}

}  // namespace

void multiply_tile_simd(const Product& product, float* out) {
  if (product.pairs != nullptr) return multiply_all<has_pairs>(product, out);
  multiply_all<false>(product, out);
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

void multiply_tile(const Product& product, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_tile_simd)(product, out);
}

void normalise_tile(const float* x, TileShape shape, const float* gain, const float* bias,
                    float* out) {
  HWY_DYNAMIC_DISPATCH(normalise_tile_simd)(x, shape, gain, bias, out);
}

void gate_tile(float* x, TileShape shape) { HWY_DYNAMIC_DISPATCH(gate_tile_simd)(x, shape); }

}  // namespace posterity
#endif
