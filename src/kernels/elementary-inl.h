// exp and ln to a relative 1e-9 or so, in half the steps that full precision takes.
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

/// For positive normal doubles. With x = 2^e m and m within a factor sqrt 2 of one,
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

/// For doubles up to 0. Arguments below -100 count as -100, which keeps products of results normal.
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

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
