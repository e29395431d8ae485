// Single-precision vectors of up to 16 lanes, and pairs of bfloat16 numbers in their lanes.
// Compiled once for each target, like the file of kernels that includes it.
#if defined(POSTERITY_KERNELS_SINGLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POSTERITY_KERNELS_SINGLES_INL_H
#undef POSTERITY_KERNELS_SINGLES_INL_H
#else
#define POSTERITY_KERNELS_SINGLES_INL_H
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "kernels/dense.h"
#include "kernels/elementary-inl.h"
#include "kernels/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE::singles {

using Tag = hn::CappedTag<float, width_block>;
using Vec = hn::Vec<Tag>;

HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec all(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(Tag())); }
HWY_INLINE float total(Vec value) { return hn::GetLane(hn::SumOfLanes(Tag(), value)); }

/// `value` in the lanes from column `j` that lie before column `end`, and 0 in the padding.
HWY_INLINE Vec before(Index end, Index j, Vec value) {
  return hn::IfThenElseZero(hn::FirstN(Tag(), end - j), value);
}

HWY_INLINE void put(Vec sum, Finish finish, float* to) {
  if (finish == Finish::relu) sum = hn::Max(sum, all(0));
  if (finish == Finish::add) sum = hn::Add(sum, load(to));
  store(sum, to);
}

/// e^x, with x limited to [-59, 59].
HWY_INLINE Vec limited_exp(Vec x) { return power_of_two(hn::Min(hn::Mul(x, all(log2e)), all(86))); }

// Highway reaches the bfloat16 instructions only in later versions, and through a further target,
// which would compile every kernel once more. So these three are written in assembly.
#if HWY_TARGET == HWY_AVX3

inline constexpr bool has_pairs = true;

/// The lanes of `first` and then of `second`, rounded to the nearest bfloat16, two to a lane.
HWY_INLINE Vec pair_neighbours(Vec first, Vec second) {
  Vec pairs;
  asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(pairs.raw) : "v"(second.raw), "v"(first.raw));
  return pairs;
}

/// In each lane, that of `first` and that of `second`, rounded likewise.
HWY_INLINE Vec pair_lanes(Vec first, Vec second) {
  const hn::RebindToUnsigned<Tag> bits;
  const auto order =
      hn::Add(hn::Mul(hn::Iota(bits, 0), hn::Set(bits, 0x10001)), hn::Set(bits, 16 << 16));
  Vec pairs = pair_neighbours(first, second);
  asm("vpermw %0, %1, %0" : "+v"(pairs.raw) : "v"(order.raw));
  return pairs;
}

struct AddPairs {
  HWY_INLINE Vec operator()(Vec number, Vec vector, Vec sum) const {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(vector.raw), "v"(number.raw));
    return sum;
  }
};

#else

inline constexpr bool has_pairs = false;
// Declared for the branches that are discarded.
Vec pair_neighbours(Vec first, Vec second);
Vec pair_lanes(Vec first, Vec second);
struct AddPairs;

#endif

/// How a product adds a term: of single numbers, or of pairs.
template <bool paired>
using Term = std::conditional_t<paired, AddPairs, MultiplyAdd>;

}  // namespace posterity::HWY_NAMESPACE::singles
HWY_AFTER_NAMESPACE();

#endif
