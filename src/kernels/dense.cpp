#include "kernels/dense.h"

#include <cmath>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dense.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

namespace {

using Tag = hn::CappedTag<float, width_block>;
using Vec = hn::Vec<Tag>;

HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec all(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(Tag())); }
HWY_INLINE float total(Vec value) { return hn::GetLane(hn::SumOfLanes(Tag(), value)); }

/// Four rows by one or two vectors of the product, held in registers. Rows past the last one
/// repeat it, and are not written.
template <bool two>
HWY_INLINE void multiply_tile(const Product& p, Index row, Index column, float* out) {
  const auto left = [&](Index i) { return p.left + HWY_MIN(row + i, p.rows - 1) * p.inner; };
  const float* x0 = left(0);
  const float* x1 = left(1);
  const float* x2 = left(2);
  const float* x3 = left(3);
  const Index next = two ? lanes() : 0;
  Vec a0 = load(p.bias + column);
  Vec b0 = load(p.bias + column + next);
  Vec a1 = a0, a2 = a0, a3 = a0, b1 = b0, b2 = b0, b3 = b0;  // NOLINT(*-isolate-declaration)
  const float* right = p.right + column;
  for (Index k = 0; k < p.inner; ++k, right += p.width) {
    const Vec a = load(right);
    const Vec b = load(right + next);
    const auto add = [&](float x, Vec& sum_a, Vec& sum_b) HWY_ATTR {
      sum_a = hn::MulAdd(all(x), a, sum_a);
      if (two) sum_b = hn::MulAdd(all(x), b, sum_b);
    };
    add(x0[k], a0, b0), add(x1[k], a1, b1), add(x2[k], a2, b2), add(x3[k], a3, b3);
  }
  const auto put = [finish = p.finish](Vec sum, float* to) HWY_ATTR {
    if (finish == Finish::relu) sum = hn::Max(sum, all(0));
    if (finish == Finish::add) sum = hn::Add(sum, load(to));
    store(sum, to);
  };
  const auto put_row = [&, rows = p.rows](Index i, Vec a, Vec b) HWY_ATTR {
    if (row + i >= rows) return;
    put(a, out + (row + i) * p.width + column);
    if (two) put(b, out + (row + i) * p.width + column + next);
  };
  put_row(0, a0, b0), put_row(1, a1, b1), put_row(2, a2, b2), put_row(3, a3, b3);
}

}  // namespace

void multiply_simd(const Product& product, float* out) {
  const Product p = product;  // A copy, which the stores below cannot alias.
  Index column = 0;
  for (; column + 2 * lanes() <= p.width; column += 2 * lanes()) {
    for (Index row = 0; row < p.rows; row += 4) multiply_tile<true>(p, row, column, out);
  }
  if (column == p.width) return;
  for (Index row = 0; row < p.rows; row += 4) multiply_tile<false>(p, row, column, out);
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
    const Vec factor = all(1 / std::sqrt(total(square) / static_cast<float>(width) + 1e-5F));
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
        // The floor keeps products out of the slow, subnormal range.
        const Vec weight = hn::Exp(Tag(), hn::Max(hn::Sub(load(logits + at), best), all(-40)));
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
    const Vec log = hn::Log(Tag(), hn::Min(hn::Add(size, all(1)), all(22026.466F)));
    store(hn::CopySign(log, value), &x[i]);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(multiply_simd);
HWY_EXPORT(normalise_rows_simd);
HWY_EXPORT(join_pairs_simd);
HWY_EXPORT(attend_pairs_simd);
HWY_EXPORT(squash_simd);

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
