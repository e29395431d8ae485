// What the kernels of a Student-t mixture share.
// Compiled once for each target, like the file of kernels that includes it.
#if defined(POSTERITY_KERNELS_STUDENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POSTERITY_KERNELS_STUDENTS_INL_H
#undef POSTERITY_KERNELS_STUDENTS_INL_H
#else
#define POSTERITY_KERNELS_STUDENTS_INL_H
#endif

#include <array>
#include <vector>

#include "base/packed.h"
#include "kernels/doubles-inl.h"
#include "kernels/mixture.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE::doubles {

static_assert(row_block == most_lanes);

HWY_INLINE bool all_below(Vec value, double limit) {
  return hn::AllTrue(Tag(), hn::Lt(value, all(limit)));
}

/// An array of vectors, each on a cache line of its own.
struct Vectors {
  double* data;

  [[nodiscard]] HWY_INLINE Vec get(int i) const { return load(data + i * row_block); }
  HWY_INLINE void set(int i, Vec value) const { store(value, data + i * row_block); }
  HWY_INLINE void add(int i, Vec a, Vec b) const { set(i, hn::MulAdd(a, b, get(i))); }
  [[nodiscard]] Vectors from(int i) const { return {data + i * row_block}; }
};

/// This thread's scratch space, on a cache line's boundary.
inline Vectors scratch(int count) {
  struct alignas(64) Line {
    double values[row_block];  // NOLINT(*-avoid-c-arrays)
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) <= count) lines.resize(count + 1);  // A table of categories asks for none.
  return {lines[0].values};
}

/// `kernel.operator()<Dims>()`, where `Dims` is `dims` if that is small, and otherwise 0 for any.
template <int Dims = 6>
HWY_INLINE auto for_dims(int dims, const auto& kernel) {
  if constexpr (Dims > 0) {
    if (dims != Dims) return for_dims<Dims - 1>(dims, kernel);
  }
  return kernel.template operator()<Dims>();
}

/// An array of `Size` vectors, which can stay in registers, or of any number if that is 0.
template <int Size>
struct Registers {
  HWY_INLINE explicit Registers(Vectors /*memory*/) {}
  [[nodiscard]] HWY_INLINE Vec get(int i) const { return values[i]; }
  HWY_INLINE void set(int i, Vec value) { values[i] = value; }

  Vec values[Size];  // NOLINT(*-avoid-c-arrays)
};

template <>
struct Registers<0> : Vectors {
  HWY_INLINE explicit Registers(Vectors memory) : Vectors(memory) {}
};

/// Factors S = scale + noise as L D L', one row to a lane, and solves L white = x - mean.
/// `factor` holds L below its diagonal and 1 / D on it. Returns the squared distances.
HWY_INLINE Vec whiten_noisy(const Rows& rows, const StudentView& student, Index at, Vectors factor,
                            Vectors white, Vectors unscaled, Vec& log_det) {
  const double* values = rows.values.data() + at;
  const double* noise = rows.noise.data() + (at - rows.exact);
  const Index stride = rows.stride();
  const Index noisy = rows.noisy();
  const bool diagonal = rows.diagonal_noise;
  Vec distance = all(0);
  Vec det = all(1);
  log_det = all(0);
  for (int i = 0, dims = rows.dims; i < dims; ++i) {
    const Vectors row = factor.from(packed(i, 0));
    const Vec entry = hn::Add(all(student.scale[packed(i, i)]),
                              load(noise + (diagonal ? i : packed(i, i)) * noisy));
    Vec pivot = entry;
    Vec residual = hn::Sub(load(values + i * stride), all(student.mean[i]));
    for (int j = 0; j < i; ++j) {
      const Vectors above = factor.from(packed(j, 0));
      Vec sum = all(student.scale[packed(i, j)]);
      if (!diagonal) sum = hn::Add(sum, load(noise + packed(i, j) * noisy));
      for (int k = 0; k < j; ++k) sum = hn::NegMulAdd(unscaled.get(k), above.get(k), sum);
      const Vec scaled = hn::Mul(sum, above.get(j));
      unscaled.set(j, sum);
      row.set(j, scaled);
      pivot = hn::NegMulAdd(sum, scaled, pivot);
      residual = hn::NegMulAdd(scaled, white.get(j), residual);
    }
    pivot = hn::Max(pivot, hn::Mul(entry, all(1e-13)));
    const Vec reciprocal = hn::Div(all(1), pivot);
    row.set(i, reciprocal);
    white.set(i, residual);
    distance = hn::MulAdd(hn::Mul(residual, reciprocal), residual, distance);
    det = hn::Mul(det, pivot);
    if (i % 8 == 7 || i == dims - 1) {  // Eight missing cells still leave the product finite.
      log_det = hn::Add(log_det, quick_log(Tag(), det));
      det = all(1);
    }
  }
  return distance;
}

}  // namespace posterity::HWY_NAMESPACE::doubles
HWY_AFTER_NAMESPACE();

#endif
