// exp and ln to a little less than full precision, in half the steps.
// Compiled once for each target, like the file of kernels that includes it.
#if defined(POSTERITY_KERNELS_ELEMENTARY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POSTERITY_KERNELS_ELEMENTARY_INL_H
#undef POSTERITY_KERNELS_ELEMENTARY_INL_H
#else
#define POSTERITY_KERNELS_ELEMENTARY_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// For positive normal doubles, to about 1e-10. With x = 2^e m and m within a factor sqrt 2 of one,
/// ln x = e ln 2 + 2 atanh((m - 1) / (m + 1)).
template <class D>
HWY_INLINE hn::Vec<D> quick_log(D d, hn::Vec<D> x) {
  const hn::RebindToUnsigned<D> u;
  constexpr std::uint64_t one = 0x3ff0000000000000;
  constexpr std::uint64_t root_half = 0x3fe6a09e667f3bcd;
  const auto bits = hn::Add(hn::BitCast(u, x), hn::Set(u, one - root_half));
  const auto biased = hn::Or(hn::ShiftRight<52>(bits), hn::BitCast(u, hn::Set(d, 0x1p52)));
  const auto exponent = hn::Sub(hn::BitCast(d, biased), hn::Set(d, 0x1p52 + 1023));
  const auto fraction = hn::And(bits, hn::Set(u, (std::uint64_t{1} << 52U) - 1));
  const auto m = hn::BitCast(d, hn::Add(fraction, hn::Set(u, root_half)));
  const auto t = hn::Div(hn::Sub(m, hn::Set(d, 1)), hn::Add(m, hn::Set(d, 1)));
  const auto square = hn::Mul(t, t);
  auto series = hn::Set(d, 2.0 / 11);
  for (const double odd : {9, 7, 5, 3, 1}) series = hn::MulAdd(series, square, hn::Set(d, 2 / odd));
  return hn::MulAdd(exponent, hn::Set(d, std::numbers::ln2), hn::Mul(series, t));
}

/// For doubles up to 0, to a relative 1e-9. Arguments below -100 count as -100, which keeps
/// products of results normal.
template <class D>
HWY_INLINE hn::Vec<D> quick_exp(D d, hn::Vec<D> x) {
  const hn::RebindToUnsigned<D> u;
  x = hn::Max(x, hn::Set(d, -100));
  // Adding 1.5 * 2^52 rounds to a whole number and leaves it in the low bits.
  const auto shift = hn::Set(d, 0x1.8p52 + 1023);
  const auto whole = hn::MulAdd(x, hn::Set(d, std::numbers::log2e), shift);
  const auto rest = hn::NegMulAdd(hn::Sub(whole, shift), hn::Set(d, std::numbers::ln2), x);
  auto series = hn::Set(d, 1.0 / 40320);
  for (const double factorial : {5040, 720, 120, 24, 6, 2, 1, 1}) {
    series = hn::MulAdd(series, rest, hn::Set(d, 1 / factorial));
  }
  return hn::Mul(series, hn::BitCast(d, hn::ShiftLeft<52>(hn::BitCast(u, whole))));
}

inline constexpr float log2e = std::numbers::log2e_v<float>;

/// 2^x for floats up to 126, to a relative 3e-7, or 8e-5 if `rough`. Arguments below -86 count as
/// -86, which keeps products of results out of the slow, subnormal range.
template <bool rough = false, class V>
HWY_INLINE V power_of_two(V x) {
  const hn::DFromV<V> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  x = hn::Max(x, hn::Set(d, -86));
  // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
  const V whole = hn::Add(x, hn::Set(d, 0x1.8p23F));
  const V rest = hn::Sub(x, hn::Sub(whole, hn::Set(d, 0x1.8p23F)));
  // The polynomials of least relative error on [-1/2, 1/2].
  V series = hn::Set(d, rough ? 0.0551716704F : 0.00132764721F);
  if constexpr (rough) {
    for (const float c : {0.242611143F, 0.693260987F, 0.999928072F}) {
      series = hn::MulAdd(series, rest, hn::Set(d, c));
    }
  } else {
    for (const float c : {0.00967554166F, 0.0555071328F, 0.240221197F, 0.693146967F, 1.0F}) {
      series = hn::MulAdd(series, rest, hn::Set(d, c));
    }
  }
  const auto exponent = hn::ShiftLeft<23>(hn::BitCast(bits, whole));
  return hn::BitCast(d, hn::Add(hn::BitCast(bits, series), exponent));
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
