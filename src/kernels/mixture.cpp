#include "kernels/mixture.h"

#include <algorithm>
#include <cmath>

#include "base/log_gamma.h"
#include "base/packed.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/mixture.cpp"
#include <hwy/foreach_target.h>

#include "kernels/elementary-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using Tag = hn::CappedTag<double, row_block>;
using Vec = hn::Vec<Tag>;

HWY_INLINE Vec load(const double* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, double* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec all(double value) { return hn::Set(Tag(), value); }
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(Tag())); }
HWY_INLINE double total(Vec value) { return hn::GetLane(hn::SumOfLanes(Tag(), value)); }
HWY_INLINE bool all_below(Vec value, double limit) {
  return hn::AllTrue(Tag(), hn::Lt(value, all(limit)));
}

/// An array of vectors. Arm's scalable vectors cannot be array elements themselves.
struct Vectors {
  double* data;

  [[nodiscard]] HWY_INLINE Vec get(int i) const { return load(data + i * row_block); }
  HWY_INLINE void set(int i, Vec value) const { store(value, data + i * row_block); }
  HWY_INLINE void add(int i, Vec a, Vec b) const { set(i, hn::MulAdd(a, b, get(i))); }
  [[nodiscard]] Vectors from(int i) const { return {data + i * row_block}; }
};

/// This thread's scratch space, on a cache line's boundary.
Vectors scratch(int count) {
  struct alignas(64) Line {
    double values[row_block];  // NOLINT(*-avoid-c-arrays)
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) < count) lines.resize(count);
  return {lines[0].values};
}

/// ln of the Student-t's normalising constant over the Gaussian's.
double tail_constant(double dof, double dims) {
  return log_gamma((dof + dims) / 2) - log_gamma(dof / 2) - dims / 2 * std::log(dof / 2);
}

/// Whitens the exact rows at `at`; returns their squared distances.
HWY_INLINE Vec whiten_exact(const Rows& rows, const StudentView& student, Index at, Vectors white) {
  const double* values = rows.values.data() + at;
  const double* root = student.root;
  const Index stride = rows.stride();
  Vec distance = all(0);
  for (int i = 0, dims = rows.dims; i < dims; ++i) {
    Vec sum = hn::Sub(load(values + i * stride), all(student.mean[i]));
    for (int k = 0; k < i; ++k) sum = hn::NegMulAdd(all(*root++), white.get(k), sum);
    sum = hn::Mul(sum, all(*root++));
    white.set(i, sum);
    distance = hn::MulAdd(sum, sum, distance);
  }
  return distance;
}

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

/// Adds the part of the score that depends on the distance and on the row's own weight r.
/// With k the count for the mean and Psi the posterior scatter, taking the row out moves the mean
/// away by k / (k - r) and shrinks det Psi by 1 - r k / (k - r) (x - mean)' Psi^-1 (x - mean).
HWY_INLINE void finish_scores(const StudentView& student, const double* own, Vec seen, Vec distance,
                              Vec base, double* distances, double* scores) {
  Vec dof = all(student.dof);
  if (own != nullptr && !all_below(load(own), 1e-3)) {
    const double count = student.mean_count;
    const double to_scale = (count + 1) / (count * student.posterior_dof);
    const Vec r = load(own);
    const Vec left = hn::Max(hn::Sub(all(count), r), all(1e-4));
    const Vec dof_left = hn::Max(hn::Sub(all(student.posterior_dof), r), all(0.5));
    // One division gives the reciprocals of left, of left + 1 and of left times that shrinkage.
    const Vec more = hn::Add(left, all(1));
    const Vec leverage = hn::Mul(hn::Mul(r, distance), all(count * to_scale));
    const Vec left_shrink = hn::Max(hn::Sub(left, leverage), hn::Mul(left, all(1e-6)));
    const Vec all_three = hn::Div(all(1), hn::Mul(hn::Mul(left, more), left_shrink));
    const Vec away = hn::Mul(hn::Mul(more, left_shrink), hn::Mul(all_three, all(count)));
    const Vec loosen = hn::Mul(hn::Mul(left, more), hn::Mul(all_three, left));
    const Vec narrow = hn::Mul(hn::Mul(hn::Mul(left, dof_left), all(to_scale)),
                               hn::Mul(hn::Mul(left, left_shrink), all_three));
    const Vec kept = hn::Max(hn::NegMulAdd(r, all(1 / student.weight), all(1)), all(1e-6));
    distance = hn::Mul(hn::Mul(hn::Mul(away, away), hn::Mul(narrow, loosen)), distance);
    const Vec twice = hn::MulAdd(seen, quick_log(Tag(), narrow),
                                 quick_log(Tag(), hn::Mul(hn::Mul(kept, kept), loosen)));
    base = hn::MulAdd(all(0.5), twice, base);
    dof = hn::Min(dof, dof_left);
    store(distance, distances);
    distance = hn::Div(distance, dof);
  } else {
    store(distance, distances);
    distance = hn::Mul(distance, all(1 / student.dof));
  }
  const Vec tail = quick_log(Tag(), hn::Add(hn::Min(distance, all(1e300)), all(1)));
  store(hn::MulAdd(hn::Mul(hn::Add(dof, seen), all(-0.5)), tail, base), scores);
}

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

}  // namespace

void score_rows_simd(const Rows& rows, const StudentView& student, const double* own,
                     double* distances, double* scores) {
  const int dims = rows.dims;
  const Vectors white = scratch(2 * dims + packed_size(dims) + dims / row_block + 1);
  const double log_weight = std::log(student.weight);
  const auto own_at = [own](Index at) { return own == nullptr ? own : own + at; };

  const double base = log_weight + tail_constant(student.dof, dims) - student.log_det / 2;
  for (Index at = 0; at < rows.exact; at += lanes()) {
    finish_scores(student, own_at(at), all(dims), whiten_exact(rows, student, at, white), all(base),
                  distances + at, scores + at);
  }
  if (rows.noisy() == 0) return;

  const Vectors factor = white.from(2 * dims);
  double* constants = factor.from(packed_size(dims)).data;
  constants[0] = log_weight;
  constants[1] = log_weight + tail_constant(student.dof, 1);
  for (int i = 2; i <= dims; ++i) {
    constants[i] = constants[i - 2] + std::log1p((i - 2) / student.dof);
  }
  const double* seen = rows.seen.data();
  for (Index at = rows.exact; at < rows.stride(); at += lanes(), seen += lanes()) {
    Vec log_det;
    const Vec distance = whiten_noisy(rows, student, at, factor, white, white.from(dims), log_det);
    for (Index i = 0; i < lanes(); ++i) white.data[i] = constants[static_cast<int>(seen[i])];
    finish_scores(student, own_at(at), load(seen), distance,
                  hn::MulAdd(all(-0.5), log_det, white.get(0)), distances + at, scores + at);
  }
}

void share_rows_simd(std::span<double* const> scores, double sharpness, double cutoff,
                     const double* totals, Index stride) {
  for (Index at = 0; at < stride; at += lanes()) {
    Vec best = load(scores[0] + at);
    for (const double* score : scores) best = hn::Max(best, load(score + at));
    Vec sum = all(0);
    for (double* score : scores) {
      const Vec behind = hn::Mul(hn::Sub(load(score + at), best), all(sharpness));
      const auto kept = hn::Ge(behind, all(-cutoff));
      const Vec share =
          hn::AllFalse(Tag(), kept) ? all(0) : hn::IfThenElseZero(kept, quick_exp(Tag(), behind));
      store(share, score + at);
      sum = hn::Add(sum, share);
    }
    const Vec factor = hn::Div(load(totals + at), sum);
    for (double* share : scores) store(hn::Mul(load(share + at), factor), share + at);
  }
}

double split_entropy_simd(const double* a, const double* b, Index stride) {
  Vec sum = all(0);
  for (Index at = 0; at < stride; at += lanes()) {
    const Vec x = hn::Max(load(a + at), all(1e-30));
    const Vec y = hn::Max(load(b + at), all(1e-30));
    if (all_below(hn::Min(x, y), 1e-4)) continue;
    const Vec reciprocal = hn::Div(all(1), hn::Add(x, y));
    sum = hn::NegMulAdd(x, quick_log(Tag(), hn::Mul(x, reciprocal)), sum);
    sum = hn::NegMulAdd(y, quick_log(Tag(), hn::Mul(y, reciprocal)), sum);
  }
  return total(sum);
}

void asinh_in_place_simd(std::span<double> x) {
  for (Index at = 0; at < std::ssize(x); at += lanes()) {
    const Vec value = load(&x[at]);
    const Vec grown = hn::Add(hn::Abs(value), hn::Sqrt(hn::MulAdd(value, value, all(1))));
    store(hn::IfThenElse(hn::Eq(value, value), hn::CopySign(quick_log(Tag(), grown), value), value),
          &x[at]);
  }
}

RowSums sum_rows_simd(const Rows& rows, const StudentView& student, const double* weights,
                      double* first, double* second) {
  const int dims = rows.dims;
  const int size = packed_size(dims);
  const Index stride = rows.stride();
  const double* values = rows.values.data();
  const Vectors sum_x = scratch(2 * dims + size);
  const Vectors sum_xx = sum_x.from(dims);
  const Vectors centred = sum_xx.from(size);
  for (int i = 0; i < dims + size; ++i) sum_x.set(i, all(0));
  Vec weight = all(0);
  for (Index at = 0, end = rows.exact; at < end; at += lanes()) {
    const Vec r = load(weights + at);
    if (all_below(r, 1e-30)) continue;
    weight = hn::Add(weight, r);
    for (int i = 0, entry = 0; i < dims; ++i) {
      const Vec x = hn::Sub(load(values + i * stride + at), all(student.mean[i]));
      const Vec weighted = hn::Mul(r, x);
      centred.set(i, x);
      sum_x.add(i, r, x);
      for (int j = 0; j <= i; ++j) sum_xx.add(entry++, weighted, centred.get(j));
    }
  }
  for (int i = 0; i < dims; ++i) first[i] = total(sum_x.get(i));
  for (int i = 0; i < size; ++i) second[i] = total(sum_xx.get(i));
  RowSums sums{.weight = total(weight), .seen = total(weight) * dims};
  if (rows.noisy() > 0) sum_noisy(rows, student, weights, first, second, sums);
  return sums;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(score_rows_simd);
HWY_EXPORT(share_rows_simd);
HWY_EXPORT(split_entropy_simd);
HWY_EXPORT(asinh_in_place_simd);
HWY_EXPORT(sum_rows_simd);

void score_rows(const Rows& rows, const StudentView& student, const double* own, double* distances,
                double* scores) {
  HWY_DYNAMIC_DISPATCH(score_rows_simd)(rows, student, own, distances, scores);
}

void share_rows(std::span<double* const> scores, double sharpness, double cutoff,
                const double* totals, Index stride) {
  HWY_DYNAMIC_DISPATCH(share_rows_simd)(scores, sharpness, cutoff, totals, stride);
}

double split_entropy(const double* a, const double* b, Index stride) {
  return HWY_DYNAMIC_DISPATCH(split_entropy_simd)(a, b, stride);
}

void asinh_in_place(std::span<double> x) { HWY_DYNAMIC_DISPATCH(asinh_in_place_simd)(x); }

RowSums sum_rows(const Rows& rows, const StudentView& student, const double* weights, double* first,
                 double* second) {
  return HWY_DYNAMIC_DISPATCH(sum_rows_simd)(rows, student, weights, first, second);
}

}  // namespace posterity
#endif
