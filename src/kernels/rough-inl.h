// Single-precision vectors of up to 8 lanes, for steps on rows that need only seven digits.
// Compiled once for each target, like the file of kernels that includes it.
#if defined(POSTERITY_KERNELS_ROUGH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POSTERITY_KERNELS_ROUGH_INL_H
#undef POSTERITY_KERNELS_ROUGH_INL_H
#else
#define POSTERITY_KERNELS_ROUGH_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <numbers>

#include "kernels/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE::rough {

using Tag = hn::CappedTag<float, doubles::most_lanes>;
using Vec = hn::Vec<Tag>;

HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec all(double value) { return hn::Set(Tag(), static_cast<float>(value)); }
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(Tag())); }
HWY_INLINE double total(Vec value) { return hn::GetLane(hn::SumOfLanes(Tag(), value)); }
HWY_INLINE bool all_below(Vec value, double limit) {
  return hn::AllTrue(Tag(), hn::Lt(value, all(limit)));
}

/// Rounds the vectors of doubles that `make(first lane)` gives: one, or two if it takes two.
template <class Make>
HWY_INLINE Vec narrowed(const Make& make) {
  const hn::Rebind<float, doubles::Tag> part;
#if HWY_MAX_BYTES == 16 || HWY_MAX_BYTES == 32
  return hn::Combine(Tag(), hn::DemoteTo(part, make(doubles::lanes())),
                     hn::DemoteTo(part, make(0)));
#else
  return hn::DemoteTo(part, make(0));
#endif
}

HWY_INLINE Vec load(const double* from) {
  return narrowed([from](Index at) HWY_ATTR { return doubles::load(from + at); });
}

HWY_INLINE doubles::Vec widened(const float* from) {
  return hn::PromoteTo(doubles::Tag(), hn::LoadU(hn::Rebind<float, doubles::Tag>(), from));
}

/// A positive normal x as 2^exponent (1 + excess), with the latter within a factor sqrt 2 of one.
struct Binade {
  HWY_INLINE explicit Binade(Vec x) {
    const hn::RebindToSigned<Tag> s;
    const auto root_half = hn::Set(s, 0x3f3504f3);
    const auto bits = hn::Sub(hn::BitCast(s, x), root_half);
    exponent = hn::ConvertTo(Tag(), hn::ShiftRight<23>(bits));
    excess = hn::Sub(hn::BitCast(Tag(), hn::Add(hn::And(bits, hn::Set(s, 0x7fffff)), root_half)),
                     all(1));
  }

  /// ln(1 + e) = 2 atanh(e / (2 + e)).
  [[nodiscard]] HWY_INLINE Vec log() const {
    const Vec t = hn::Div(excess, hn::Add(excess, all(2)));
    const Vec square = hn::Mul(t, t);
    const Vec series =
        hn::MulAdd(hn::MulAdd(all(2.0 / 7), square, all(2.0 / 5)), hn::Mul(square, square),
                   hn::MulAdd(all(2.0 / 3), square, all(2)));
    return hn::MulAdd(series, t, hn::Mul(exponent, all(std::numbers::ln2)));
  }

  Vec exponent;
  Vec excess;
};

HWY_INLINE Vec log(Vec x) { return Binade(x).log(); }

/// ln(1 + x) for x from 0, to a relative 3e-7 however small x is.
HWY_INLINE Vec log1p(Vec x) {
  Binade sum(hn::Add(x, all(1)));
  sum.excess = hn::IfThenElse(hn::Lt(x, all(0.4)), x, sum.excess);
  return sum.log();
}

}  // namespace posterity::HWY_NAMESPACE::rough
HWY_AFTER_NAMESPACE();

#endif
