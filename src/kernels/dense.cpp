#include "kernels/dense.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/rough-inl.h"
#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

/// Some columns of the product. A block's rows past the last one repeat it, and are not written.
template <bool paired, int lines, int vectors>
HWY_INLINE void multiply_columns(const Product& p, Index column, float* out) {
  for (Index row = 0; row < p.rows; row += lines) {
    std::array<const float*, lines> left;
    for (int i = 0; i < lines; ++i) left[i] = p.left + std::min(row + i, p.rows - 1) * p.inner;
    Sums<Tag, lines, vectors> sums([&](int, Index at)
                                       HWY_ATTR { return load(p.bias + column + at); });
    sums.add(
        p.right + column, p.width, 0, p.inner, [&](int i, Index k) { return left[i][k]; },
        Term<paired>());
    sums.finish([&](int i, Index at, Vec sum) HWY_ATTR {
      if (row + i < p.rows) put(sum, p.finish, out + (row + i) * p.width + column + at);
    });
  }
}

template <bool paired>
HWY_NOINLINE void multiply_all(Product p, float* out) {
  if constexpr (paired) {
    thread_local AlignedFloats rounded;
    const Index size = p.rows * p.inner;
    rounded.resize(std::max(std::ssize(rounded), size / 2 + lanes()));
    float* pairs = rounded.data();
    Index at = 0;
    for (; at + 2 * lanes() <= size; at += 2 * lanes()) {
      store(pair_neighbours(load(p.left + at), load(p.left + at + lanes())), pairs + at / 2);
    }
    std::array<float, 2 * width_block> rest{};
    std::copy(p.left + at, p.left + size, rest.begin());
    store(pair_neighbours(load(rest.data()), load(&rest[lanes()])), pairs + at / 2);
    p.left = pairs;
    p.right = p.pairs;
    p.inner /= 2;
  }
  Index column = 0;
  for (; column + 2 * lanes() <= p.width; column += 2 * lanes()) {
    // Twelve sums hide the latency that eight only just cover, but waste more of a last block.
    if (p.rows >= 36 || p.rows % 6 == 0 || p.rows % 6 == 5) {
      multiply_columns<paired, 6, 2>(p, column, out);
    } else {
      multiply_columns<paired, 4, 2>(p, column, out);
    }
  }
  if (column < p.width) multiply_columns<paired, 8, 1>(p, column, out);
}

template <bool paired>
AlignedFloats pair_all(const float* matrix, Index rows, Index width) {
  AlignedFloats pairs;
  if constexpr (paired) {
    pairs.resize(rows / 2 * width);
    for (Index k = 0; k < rows / 2; ++k, matrix += 2 * width) {
      for (Index j = 0; j < width; j += lanes()) {
        store(pair_lanes(load(matrix + j), load(matrix + width + j)), &pairs[k * width + j]);
      }
    }
  }
  return pairs;
}

}  // namespace

bool has_bfloat16_simd() {
#if HWY_TARGET == HWY_AVX3
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

AlignedFloats pair_rows_simd(const float* matrix, Index rows, Index width) {
  if (!has_bfloat16_simd() || rows % 2 != 0) return {};
  return pair_all<has_pairs>(matrix, rows, width);
}

void multiply_simd(const Product& product, float* out) {
  if (product.pairs != nullptr) return multiply_all<has_pairs>(product, out);
  multiply_all<false>(product, out);
}

void normalise_rows_simd(const float* x, Index rows, Index width, const float* gain,
                         const float* bias, float* out) {
  for (Index row = 0; row < rows; ++row, x += width, out += width) {
    Vec sum = all(0);
    for (Index j = 0; j < width; j += lanes()) sum = hn::Add(sum, load(x + j));
    const Vec mean = all(total(sum) / static_cast<float>(width));
    Vec square = all(0);
    for (Index j = 0; j < width; j += lanes()) {
      const Vec centred = hn::Sub(load(x + j), mean);
      square = hn::MulAdd(centred, centred, square);
    }
    const Vec factor = all(1 / std::sqrt(total(square) / static_cast<float>(width) + norm_epsilon));
    for (Index j = 0; j < width; j += lanes()) {
      const Vec standard = hn::Mul(hn::Sub(load(x + j), mean), factor);
      store(hn::MulAdd(standard, load(gain + j), load(bias + j)), out + j);
    }
  }
}

void join_pairs_simd(const float* pairs, const float* first, const float* second, Index count,
                     Index width, float* out) {
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < count; ++b, pairs += width, out += width) {
      for (Index j = 0; j < width; j += lanes()) {
        const Vec ends = hn::Add(load(first + a * width + j), load(second + b * width + j));
        store(hn::Max(hn::Add(load(pairs + j), ends), all(0)), out + j);
      }
    }
  }
}

void attend_pairs_simd(const float* logits, const float* pairs, const float* values, Index count,
                       Index width, float* out) {
  for (Index a = 0; a < count; ++a, logits += count * width, pairs += count * width) {
    for (Index j = 0; j < width; j += lanes()) {
      Vec best = load(logits + j);
      Vec plain = all(0);
      for (Index at = j; at < count * width; at += width) {
        best = hn::Max(best, load(logits + at));
        plain = hn::Add(plain, load(pairs + at));
      }
      Vec weights = all(0);
      Vec sum = all(0);
      for (Index at = j; at < count * width; at += width) {
        const Vec weight = limited_exp(hn::Sub(load(logits + at), best));
        weights = hn::Add(weights, weight);
        sum = hn::MulAdd(weight, hn::Add(load(pairs + at), load(values + at)), sum);
      }
      store(hn::Div(sum, weights), out + 2 * a * width + j);
      store(hn::Mul(plain, all(0.125F)), out + (2 * a + 1) * width + j);
    }
  }
}

void squash_simd(std::span<float> x) {
  for (Index i = 0; i < std::ssize(x); i += lanes()) {
    const Vec value = load(&x[i]);
    const Vec size = hn::IfThenElseZero(hn::Eq(value, value), hn::Abs(value));
    store(hn::CopySign(rough::log1p(hn::Min(size, all(22025.466F))), value), &x[i]);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(has_bfloat16_simd);
HWY_EXPORT(pair_rows_simd);
HWY_EXPORT(multiply_simd);
HWY_EXPORT(normalise_rows_simd);
HWY_EXPORT(join_pairs_simd);
HWY_EXPORT(attend_pairs_simd);
HWY_EXPORT(squash_simd);

bool has_bfloat16() { return HWY_DYNAMIC_DISPATCH(has_bfloat16_simd)(); }

AlignedFloats pair_rows(const float* matrix, Index rows, Index width) {
  return HWY_DYNAMIC_DISPATCH(pair_rows_simd)(matrix, rows, width);
}

void multiply(const Product& product, float* out) {
  HWY_DYNAMIC_DISPATCH(multiply_simd)(product, out);
}

void normalise_rows(const float* x, Index rows, Index width, const float* gain, const float* bias,
                    float* out) {
  HWY_DYNAMIC_DISPATCH(normalise_rows_simd)(x, rows, width, gain, bias, out);
}

void join_pairs(const float* pairs, const float* first, const float* second, Index count,
                Index width, float* out) {
  HWY_DYNAMIC_DISPATCH(join_pairs_simd)(pairs, first, second, count, width, out);
}

void attend_pairs(const float* logits, const float* pairs, const float* values, Index count,
                  Index width, float* out) {
  HWY_DYNAMIC_DISPATCH(attend_pairs_simd)(logits, pairs, values, count, width, out);
}

void squash(std::span<float> x) { HWY_DYNAMIC_DISPATCH(squash_simd)(x); }

}  // namespace posterity
#endif
