// The weighted moments of rows, with missing cells integrated out.
#include <algorithm>

#include "kernels/mixture.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/row_sums.cpp"
#include <hwy/foreach_target.h>

#include "kernels/students-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using namespace doubles;

/// Turns L into its inverse, and adds r u to `first` and r (u u' - S^-1) to `second`, where
/// u = S^-1 (x - mean).
HWY_INLINE void add_noisy(int dims, Vec r, Vectors factor, Vectors white, Vectors first,
                          Vectors second) {
  for (int i = 0; i < dims; ++i) {
    const Vectors row = factor.from(packed(i, 0));
    for (int j = 0; j < i; ++j) {
      Vec sum = row.get(j);
      for (int k = j + 1; k < i; ++k) sum = hn::MulAdd(row.get(k), factor.get(packed(k, j)), sum);
      row.set(j, hn::Neg(sum));
    }
    // Row i of L^-1 gives one term of u = L^-T D^-1 white and of S^-1 = L^-T D^-1 L^-1.
    const Vec u = hn::Mul(white.get(i), row.get(i));
    const Vec minus = hn::Neg(hn::Mul(r, row.get(i)));
    white.set(i, u);
    second.add(packed(i, i), minus, all(1));
    for (int j = 0; j < i; ++j) {
      white.add(j, row.get(j), u);
      const Vec term = hn::Mul(minus, row.get(j));
      second.add(packed(i, j), term, all(1));
      for (int k = 0; k <= j; ++k) second.add(packed(j, k), term, row.get(k));
    }
  }
  for (int i = 0; i < dims; ++i) {
    const Vec weighted = hn::Mul(r, white.get(i));
    first.add(i, weighted, all(1));
    for (int j = 0; j <= i; ++j) second.add(packed(i, j), weighted, white.get(j));
  }
}

/// The noisy rows' part of `sum_rows`. With Sigma the scale, E[x - mean] = Sigma u, and the second
/// moment is Sigma + Sigma (u u' - S^-1) Sigma.
void sum_noisy(const Rows& rows, const StudentView& student, const double* weights, double* first,
               double* second, RowSums& sums) {
  const int dims = rows.dims;
  const int size = packed_size(dims);
  const Vectors sum_u = scratch(3 * dims + 2 * size);
  const Vectors sum_uu = sum_u.from(dims);
  const Vectors factor = sum_uu.from(size);
  const Vectors white = factor.from(size);
  for (int i = 0; i < dims + size; ++i) sum_u.set(i, all(0));
  Vec weight = all(0);
  Vec seen = all(0);
  Vec entropy = all(0);
  for (Index at = rows.exact; at < rows.stride(); at += lanes()) {
    const Vec r = load(weights + at);
    if (all_below(r, 1e-30)) continue;
    Vec log_det;
    whiten_noisy(rows, student, at, factor, white, white.from(dims), log_det);
    add_noisy(dims, r, factor, white, sum_u, sum_uu);
    weight = hn::Add(weight, r);
    seen = hn::MulAdd(r, load(&rows.seen[at - rows.exact]), seen);
    entropy = hn::MulAdd(r, hn::Sub(all(student.log_det), log_det), entropy);
  }
  sums.weight += total(weight);
  sums.seen += total(seen);
  sums.entropy += total(entropy) / 2;

  double* u = factor.data;  // The factors are done with; their space holds the lanes' totals.
  double* uu = u + dims;
  double* column = uu + size;
  double* product = column + dims;
  for (int i = 0; i < dims + size; ++i) u[i] = total(sum_u.get(i));
  for (int i = 0; i < dims; ++i) {
    for (int k = 0; k < dims; ++k) column[k] = student.scale[mirrored(i, k)];
    for (int k = 0; k < dims; ++k) first[i] += column[k] * u[k];
    multiply(uu, dims, column, product);
    for (int j = 0; j <= i; ++j) {
      double sum = total(weight) * column[j];
      for (int k = 0; k < dims; ++k) sum += student.scale[mirrored(j, k)] * product[k];
      second[packed(i, j)] += sum;
    }
  }
}

/// The exact rows' part of `sum_rows`. Returns their weight.
template <int Dims>
double sum_exact(const Rows& rows, const double* means, const double* weights, double* first,
                 double* second) {
  const int dims = Dims > 0 ? Dims : rows.dims;
  const int size = packed_size(dims);
  const Index stride = rows.stride();
  const Index exact = rows.exact;
  const double* const start = rows.values.data();
  const Vectors memory = Dims > 0 ? Vectors{} : scratch(3 * dims + size);
  Registers<Dims> sum_x(memory);
  Registers<2 * Dims> centred(Dims > 0 ? memory : memory.from(dims));
  Registers<packed_size(Dims)> sum_xx(Dims > 0 ? memory : memory.from(3 * dims));
  for (int i = 0; i < dims; ++i) sum_x.set(i, all(0));
#pragma GCC unroll 21
  for (int e = 0; e < size; ++e) sum_xx.set(e, all(0));
  Vec weight = all(0);
  for (Index top = 0; top < exact; top += contest_rows) {
    // Most vectors of rows have no weight. To list the others takes no branch.
    std::array<Index, contest_rows + 1> weighted;
    Index count = 0;
    for (Index at = top; at < std::min(exact, top + contest_rows); at += lanes()) {
      weighted[count] = at;
      count += all_below(load(weights + at), 1e-30) ? 0 : 1;
    }
    // Two vectors share each visit to the sums. A last one goes with itself, at weight 0.
    for (Index k = 0; k < count; k += 2) {
      const Index a = weighted[k];
      const Index b = weighted[std::min(k + 1, count - 1)];
      const Vec r_a = load(weights + a);
      const Vec r_b = hn::Mul(load(weights + b), all(static_cast<int>(a != b)));
      weight = hn::Add(weight, hn::Add(r_a, r_b));
      int e = 0;
#pragma GCC unroll 6
      for (int i = 0; i < dims; ++i) {
        const Vec x_a = hn::Sub(load(start + i * stride + a), all(means[i]));
        const Vec x_b = hn::Sub(load(start + i * stride + b), all(means[i]));
        const Vec weighted_a = hn::Mul(r_a, x_a);
        const Vec weighted_b = hn::Mul(r_b, x_b);
        centred.set(2 * i, x_a);
        centred.set(2 * i + 1, x_b);
        sum_x.set(i, hn::Add(sum_x.get(i), hn::Add(weighted_a, weighted_b)));
        for (int j = 0; j <= i; ++j, ++e) {
          sum_xx.set(e, hn::MulAdd(weighted_a, centred.get(2 * j),
                                   hn::MulAdd(weighted_b, centred.get(2 * j + 1), sum_xx.get(e))));
        }
      }
    }
  }
  for (int i = 0; i < dims; ++i) first[i] = total(sum_x.get(i));
#pragma GCC unroll 21
  for (int e = 0; e < size; ++e) second[e] = total(sum_xx.get(e));
  return total(weight);
}

}  // namespace

RowSums sum_rows_simd(const Rows& rows, const StudentView& student, const double* weights,
                      double* first, double* second) {
  const double weight = for_dims(rows.dims, []<int Dims> { return sum_exact<Dims>; })(
      rows, student.mean, weights, first, second);
  RowSums sums{.weight = weight, .seen = weight * rows.dims};
  if (rows.noisy() > 0) sum_noisy(rows, student, weights, first, second, sums);
  return sums;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(sum_rows_simd);

RowSums sum_rows(const Rows& rows, const StudentView& student, const double* weights, double* first,
                 double* second) {
  return HWY_DYNAMIC_DISPATCH(sum_rows_simd)(rows, student, weights, first, second);
}

}  // namespace posterity
#endif
