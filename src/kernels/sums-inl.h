// The inner loop of every matrix product.
// Compiled once for each target, like the file of kernels that includes it.
#if defined(POSTERITY_KERNELS_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POSTERITY_KERNELS_SUMS_INL_H
#undef POSTERITY_KERNELS_SUMS_INL_H
#else
#define POSTERITY_KERNELS_SUMS_INL_H
#endif

#include <hwy/highway.h>

#include "posterity/matrix.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// How many lines of two vectors fill half of the registers.
inline constexpr int register_lines = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 4 : 8;

struct MultiplyAdd {
  template <class V>
  HWY_INLINE V operator()(V number, V vector, V sum) const {
    return hn::MulAdd(number, vector, sum);
  }
};

/// A block of a product, `lines` by `vectors`, that stays in registers. A lane's sum does not
/// depend, in any bit, on the block's shape or on the other lanes.
template <class D, int lines, int vectors>
class Sums {
 public:
  using T = hn::TFromD<D>;

  /// `start(line, offset)` gives each vector, where the offset is that of its first lane.
  template <class Start>
  HWY_INLINE explicit Sums(const Start& start) {
#pragma GCC unroll 16
    for (int k = 0; k < lines * vectors; ++k) sums_[k] = start(k / vectors, offset(k % vectors));
  }

  /// For each t from `begin` to before `end`, each line gains number(line, t) times the vectors at
  /// from + t * stride.
  template <class Number, class Term = MultiplyAdd>
  HWY_INLINE void add(const T* from, Index stride, Index begin, Index end, const Number& number,
                      Term term = {}) {
    from += begin * stride;
    for (Index t = begin; t < end; ++t, from += stride) {
      hn::Vec<D> loaded[vectors];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) loaded[v] = hn::LoadU(D(), from + offset(v));
#pragma GCC unroll 16
      for (int k = 0; k < lines * vectors; ++k) {
        sums_[k] = term(hn::Set(D(), number(k / vectors, t)), loaded[k % vectors], sums_[k]);
      }
    }
  }

  /// Calls `use(line, offset, sum)` for each vector.
  template <class Use>
  HWY_INLINE void finish(const Use& use) const {
#pragma GCC unroll 16
    for (int k = 0; k < lines * vectors; ++k) use(k / vectors, offset(k % vectors), sums_[k]);
  }

 private:
  static HWY_INLINE Index offset(int vector) { return vector * static_cast<Index>(hn::Lanes(D())); }

  hn::Vec<D> sums_[lines * vectors];
};

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
