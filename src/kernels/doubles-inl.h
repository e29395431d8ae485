// Double-precision vectors of up to 8 lanes.
// Compiled once for each target, like the file of kernels that includes it.
#if defined(POSTERITY_KERNELS_DOUBLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POSTERITY_KERNELS_DOUBLES_INL_H
#undef POSTERITY_KERNELS_DOUBLES_INL_H
#else
#define POSTERITY_KERNELS_DOUBLES_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/elementary-inl.h"
#include "posterity/matrix.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE::doubles {

inline constexpr Index most_lanes = 8;
using Tag = hn::CappedTag<double, most_lanes>;
using Vec = hn::Vec<Tag>;

HWY_INLINE Vec load(const double* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, double* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec all(double value) { return hn::Set(Tag(), value); }
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(Tag())); }
HWY_INLINE double total(Vec value) { return hn::GetLane(hn::SumOfLanes(Tag(), value)); }

}  // namespace posterity::HWY_NAMESPACE::doubles
HWY_AFTER_NAMESPACE();

#endif
