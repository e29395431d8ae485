#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numbers>

#include "kernels/dense.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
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

/// To a relative 4e-6. The limits keep products of results out of the slow, subnormal range.
HWY_INLINE Vec limited_exp(Vec x) {
  const hn::RebindToUnsigned<Tag> bits;
  x = hn::Min(hn::Max(x, all(-60)), all(60));
  // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
  const Vec shift = all(0x1.8p23F + 127);
  const Vec whole = hn::MulAdd(x, all(std::numbers::log2e_v<float>), shift);
  const Vec rest = hn::NegMulAdd(hn::Sub(whole, shift), all(std::numbers::ln2_v<float>), x);
  Vec series = all(1.0F / 720);
  for (const float factorial : {120.F, 24.F, 6.F, 2.F, 1.F, 1.F}) {
    series = hn::MulAdd(series, rest, all(1 / factorial));
  }
  return hn::Mul(series, hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::BitCast(bits, whole))));
}

/// Both of attention's products, with a query in each lane. For i below `key_block`, vector i of
/// `sums` becomes `start(i)` plus the sum over t of vector t of `vectors` times
/// numbers[t * stride + i].
template <class Start>
HWY_INLINE void combine(const float* vectors, const float* numbers, Index stride, Index terms,
                        Start start, float* sums) {
  Vec s0 = start(0), s1 = start(1), s2 = start(2), s3 = start(3);  // NOLINT(*-isolate-declaration)
  Vec s4 = start(4), s5 = start(5), s6 = start(6), s7 = start(7);  // NOLINT(*-isolate-declaration)
  for (Index t = 0; t < terms; ++t, numbers += stride) {
    const Vec vector = load(vectors + t * lanes());
    const auto add = [&](int i, Vec& sum)
                         HWY_ATTR { sum = hn::MulAdd(vector, all(numbers[i]), sum); };
    add(0, s0), add(1, s1), add(2, s2), add(3, s3), add(4, s4), add(5, s5), add(6, s6), add(7, s7);
  }
  const auto put = [&](int i, Vec sum) HWY_ATTR { store(sum, sums + i * lanes()); };
  put(0, s0), put(1, s1), put(2, s2), put(3, s3), put(4, s4), put(5, s5), put(6, s6), put(7, s7);
}

}  // namespace

void attend_simd(const Attention& head, float* out, Index stride) {
  const Attention a = head;  // A copy, which the stores below cannot alias.
  constexpr Index chunk = 128;
  const Index line = (a.count + key_block - 1) / key_block * key_block;
  HWY_ALIGN std::array<float, max_key_width * width_block> queries;
  HWY_ALIGN std::array<float, max_key_width * width_block> sums;
  HWY_ALIGN std::array<float, chunk * width_block> scores;
  for (Index row = 0; row < a.rows; row += lanes()) {
    for (Index lane = 0; lane < lanes(); ++lane) {
      const Index from = std::min(row + lane, a.rows - 1);
      for (Index k = 0; k < a.key_width; ++k) {
        queries[k * lanes() + lane] = a.queries[from * a.key_width + k];
      }
      scores[lane] = a.sinks[from];
    }
    Vec best = load(scores.data());
    Vec total = all(1);
    std::fill_n(sums.data(), a.value_width * lanes(), 0.F);
    for (Index first = 0; first < a.count; first += chunk) {
      const Index count = std::min(chunk, a.count - first);
      for (Index j = 0; j < count; j += key_block) {
        combine(
            queries.data(), a.keys + first + j, line, a.key_width,
            [](int) HWY_ATTR { return all(0); }, &scores[j * lanes()]);
      }
      const Vec earlier = best;
      for (Index j = 0; j < count; ++j) best = hn::Max(best, load(&scores[j * lanes()]));
      const Vec fade = limited_exp(hn::Sub(earlier, best));
      total = hn::Mul(total, fade);
      for (Index j = 0; j < count; ++j) {
        const Vec weight = limited_exp(hn::Sub(load(&scores[j * lanes()]), best));
        total = hn::Add(total, weight);
        store(weight, &scores[j * lanes()]);
      }
      for (Index c = 0; c < a.value_width; c += key_block) {
        float* own = &sums[c * lanes()];
        combine(
            scores.data(), a.values + first * a.value_width + c, a.value_width, count,
            [&](int i) HWY_ATTR { return hn::Mul(load(own + i * lanes()), fade); }, own);
      }
    }
    const Vec share = hn::Div(all(1), total);
    for (Index c = 0; c < a.value_width; ++c) {
      store(hn::Mul(load(&sums[c * lanes()]), share), &sums[c * lanes()]);
    }
    for (Index lane = 0; lane < std::min(lanes(), a.rows - row); ++lane) {
      for (Index c = 0; c < a.value_width; ++c) {
        out[(row + lane) * stride + c] = sums[c * lanes() + lane];
      }
    }
  }
}

void gate_rows_simd(const float* x, Index rows, Index width, float* out) {
  for (Index row = 0; row < rows; ++row, x += 2 * width, out += width) {
    for (Index j = 0; j < width; j += lanes()) {
      const Vec gate = load(x + j);
      const Vec product = hn::Mul(gate, load(x + width + j));
      store(hn::Div(product, hn::Add(all(1), limited_exp(hn::Neg(gate)))), out + j);
    }
  }
}

void exponentiate_simd(std::span<float> x) {
  for (Index i = 0; i < std::ssize(x); i += lanes()) store(limited_exp(load(&x[i])), &x[i]);
}

void bell_masses_simd(const Bell& bell, const float* positions, const float* offsets,
                      std::span<float> logits) {
  const Vec centre = all(bell.centre);
  const Vec sharpness = all(bell.sharpness);
  const Vec power = all(bell.power);
  Vec best = all(-3e38F);
  for (Index i = 0; i < std::ssize(logits); i += lanes()) {
    const Vec t = hn::Mul(hn::Sub(load(positions + i), centre), sharpness);
    const Vec log = hn::Log(Tag(), hn::Min(hn::MulAdd(t, t, all(1)), all(1e30F)));
    const Vec logit = hn::NegMulAdd(power, log, hn::Add(load(&logits[i]), load(offsets + i)));
    best = hn::Max(best, logit);
    store(logit, &logits[i]);
  }
  best = hn::MaxOfLanes(Tag(), best);
  for (Index i = 0; i < std::ssize(logits); i += lanes()) {
    store(limited_exp(hn::Sub(load(&logits[i]), best)), &logits[i]);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(attend_simd);
HWY_EXPORT(gate_rows_simd);
HWY_EXPORT(exponentiate_simd);
HWY_EXPORT(bell_masses_simd);

void attend(const Attention& head, float* out, Index stride) {
  HWY_DYNAMIC_DISPATCH(attend_simd)(head, out, stride);
}

void gate_rows(const float* x, Index rows, Index width, float* out) {
  HWY_DYNAMIC_DISPATCH(gate_rows_simd)(x, rows, width, out);
}

void exponentiate(std::span<float> x) { HWY_DYNAMIC_DISPATCH(exponentiate_simd)(x); }

void bell_masses(const Bell& bell, const float* positions, const float* offsets,
                 std::span<float> logits) {
  HWY_DYNAMIC_DISPATCH(bell_masses_simd)(bell, positions, offsets, logits);
}

}  // namespace posterity
#endif
