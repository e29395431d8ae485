// Single-precision vectors, for steps on rows that need only seven digits.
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

/// Rows are padded to a multiple of these lanes, and not of the wide ones.
using Tag = hn::CappedTag<float, doubles::most_lanes>;
using Wide = hn::CappedTag<float, 2 * doubles::most_lanes>;
using Vec = hn::Vec<Tag>;

template <class D = Tag>
HWY_INLINE hn::Vec<D> load(const float* from) {
  return hn::LoadU(D(), from);
}
template <class V>
HWY_INLINE void store(V value, float* to) {
  hn::StoreU(value, hn::DFromV<V>(), to);
}
template <class D = Tag>
HWY_INLINE hn::Vec<D> all(double value) {
  return hn::Set(D(), static_cast<float>(value));
}
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(Tag())); }
template <class V>
HWY_INLINE double total(V value) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), value));
}
template <class V>
HWY_INLINE bool all_below(V value, double limit) {
  using D = hn::DFromV<V>;
  return hn::AllTrue(D(), hn::Lt(value, all<D>(limit)));
}

/// Calls `step(tag, at)` for each vector of the padded rows from `first` to `end`, with wide ones
/// while they fit.
HWY_INLINE void for_vectors(Index first, Index end, const auto& step) {
  if constexpr (hn::MaxLanes(Wide()) > hn::MaxLanes(Tag())) {
    for (; first + 2 * lanes() <= end; first += 2 * lanes()) step(Wide(), first);
  }
  for (; first < end; first += lanes()) step(Tag(), first);
}

/// Rounds the vectors of doubles that `make(first lane)` gives: one, or two if it takes two.
template <class D, class Make>
HWY_INLINE hn::Vec<D> narrowed(const Make& make) {
  const hn::Rebind<float, doubles::Tag> part;
  const auto low = hn::DemoteTo(part, make(0));
#if HWY_TARGET == HWY_SCALAR
  return low;
#else
  if constexpr (hn::MaxLanes(D()) == hn::MaxLanes(doubles::Tag())) {
    return low;
  } else {
    return hn::Combine(D(), hn::DemoteTo(part, make(doubles::lanes())), low);
  }
#endif
}

template <class D = Tag>
HWY_INLINE hn::Vec<D> load(const double* from) {
  return narrowed<D>([from](Index at) HWY_ATTR { return doubles::load(from + at); });
}

HWY_INLINE doubles::Vec widened(const float* from) {
  return hn::PromoteTo(doubles::Tag(), hn::LoadU(hn::Rebind<float, doubles::Tag>(), from));
}

/// A positive normal x as 2^exponent (1 + excess), with the latter within a factor sqrt 2 of one.
template <class V, class D = hn::DFromV<V>>
struct Binade {
  HWY_INLINE explicit Binade(V x) {
    const hn::RebindToSigned<D> s;
    const auto root_half = hn::Set(s, 0x3f3504f3);
    const auto bits = hn::Sub(hn::BitCast(s, x), root_half);
    exponent = hn::ConvertTo(D(), hn::ShiftRight<23>(bits));
    excess = hn::Sub(hn::BitCast(D(), hn::Add(hn::And(bits, hn::Set(s, 0x7fffff)), root_half)),
                     all<D>(1));
  }

  /// ln(1 + e) = 2 atanh(e / (2 + e)).
  [[nodiscard]] HWY_INLINE V log() const {
    const V t = hn::Div(excess, hn::Add(excess, all<D>(2)));
    const V square = hn::Mul(t, t);
    const V series =
        hn::MulAdd(hn::MulAdd(all<D>(2.0 / 7), square, all<D>(2.0 / 5)), hn::Mul(square, square),
                   hn::MulAdd(all<D>(2.0 / 3), square, all<D>(2)));
    return hn::MulAdd(series, t, hn::Mul(exponent, all<D>(std::numbers::ln2)));
  }

  V exponent;
  V excess;
};

template <class V>
HWY_INLINE V log(V x) {
  return Binade<V>(x).log();
}

/// ln(1 + x) for x from 0, to a relative 3e-7 however small x is.
template <class V, class D = hn::DFromV<V>>
HWY_INLINE V log1p(V x) {
  Binade<V> sum(hn::Add(x, all<D>(1)));
  sum.excess = hn::IfThenElse(hn::Lt(x, all<D>(0.4)), x, sum.excess);
  return sum.log();
}

}  // namespace posterity::HWY_NAMESPACE::rough
HWY_AFTER_NAMESPACE();

#endif
