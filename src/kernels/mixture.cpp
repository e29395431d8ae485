#include "kernels/mixture.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/packed.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/mixture.cpp"
#include <hwy/foreach_target.h>

#include "kernels/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using namespace doubles;
static_assert(row_block == most_lanes);

/// A row with less of a share in a slot is not worth taking out of it.
constexpr double least_own_share = 1e-3;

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
  if (std::ssize(lines) <= count) lines.resize(count + 1);  // A table of categories asks for none.
  return {lines[0].values};
}

/// ln of the weight times the Student-t's normalising constant over the Gaussian's, which is
/// Gamma(x + dims / 2) / (Gamma(x) x^(dims / 2)) for x = dof / 2. Whole steps of Gamma are a rising
/// product, and the half step of an odd `dims` has an asymptotic series.
double log_constant(const StudentView& student, int dims) {
  const double x = student.dof / 2;
  double sum = 0;
  double product = 1;
  if (dims % 2 == 1) {
    double y = x;
    double divisor = 1;
    while (y < 8) product *= y, divisor *= y++ + 0.5;
    product *= std::sqrt(y / x) / divisor;
    const double w = 1 / (y * y);
    sum = -(1.0 / 8 - w * (1.0 / 192 - w * (1.0 / 640 - w * 17 / 14336))) / y;
  }
  for (int done = dims % 2; done < dims; done += 2) {
    product *= 1 + done / student.dof;
    if (product > 1e100) sum += std::log(std::exchange(product, 1));
  }
  return sum + std::log(student.weight * product);
}

/// Writes the squared distances of the exact rows. Whitening a row is one chain of dependent steps,
/// so four vectors of rows go together. Near the end some of the four are the same.
void measure_exact(const Rows& rows, const StudentView& student, Vectors white, double* distances) {
  const int dims = rows.dims;
  const Index stride = rows.stride();
  const Index last = rows.exact - lanes();
  for (Index a = 0; a <= last; a += 4 * lanes()) {
    const Index b = std::min(a + lanes(), last);
    const Index c = std::min(b + lanes(), last);
    const Index d = std::min(c + lanes(), last);
    const double* root = student.root;
    const double* values = rows.values.data();
    Vec sum_a = all(0), sum_b = all(0), sum_c = all(0), sum_d = all(0);
    for (int i = 0; i < dims; ++i, values += stride) {
      const Vec mean = all(student.mean[i]);
      Vec x_a = hn::Sub(load(values + a), mean), x_b = hn::Sub(load(values + b), mean);
      Vec x_c = hn::Sub(load(values + c), mean), x_d = hn::Sub(load(values + d), mean);
      Vectors place = white;
      for (int k = 0; k < i; ++k, place = place.from(4)) {
        const Vec factor = all(*root++);
        x_a = hn::NegMulAdd(factor, place.get(0), x_a);
        x_b = hn::NegMulAdd(factor, place.get(1), x_b);
        x_c = hn::NegMulAdd(factor, place.get(2), x_c);
        x_d = hn::NegMulAdd(factor, place.get(3), x_d);
      }
      const Vec factor = all(*root++);
      place.set(0, x_a = hn::Mul(x_a, factor));
      place.set(1, x_b = hn::Mul(x_b, factor));
      place.set(2, x_c = hn::Mul(x_c, factor));
      place.set(3, x_d = hn::Mul(x_d, factor));
      sum_a = hn::MulAdd(x_a, x_a, sum_a);
      sum_b = hn::MulAdd(x_b, x_b, sum_b);
      sum_c = hn::MulAdd(x_c, x_c, sum_c);
      sum_d = hn::MulAdd(x_d, x_d, sum_d);
    }
    store(sum_a, distances + a);
    store(sum_b, distances + b);
    store(sum_c, distances + c);
    store(sum_d, distances + d);
  }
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

/// Takes rows out of the posterior, each with its own weight r, which changes their distances and
/// degrees of freedom. Returns the change in the rest of their scores.
/// With k the count for the mean and Psi the posterior scatter, taking the row out moves the mean
/// away by k / (k - r) and shrinks det Psi by 1 - r k / (k - r) (x - mean)' Psi^-1 (x - mean).
HWY_INLINE Vec leave_out(const StudentView& student, Vec r, int dims, const double* seen,
                         Vec& distance, Vec& dof) {
  const double count = student.mean_count;
  const double to_scale = (count + 1) / (count * student.posterior_dof);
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
  dof = hn::Min(all(student.dof), dof_left);
  Vec square = hn::Mul(hn::Mul(kept, kept), loosen);
  if (seen != nullptr) {
    return hn::Mul(all(0.5),
                   hn::MulAdd(load(seen), quick_log(Tag(), narrow), quick_log(Tag(), square)));
  }
  Vec power = narrow;
  for (int bits = dims; bits > 0; bits /= 2, power = hn::Mul(power, power)) {
    if (bits % 2 == 1) square = hn::Mul(square, power);
  }
  return hn::Mul(all(0.5), quick_log(Tag(), square));
}

/// ln (1 + ratio)^(-sum / 2), for the distance over the degrees of freedom, and the sum of those
/// and the dimensions.
HWY_INLINE Vec log_tail(Vec ratio, Vec sum) {
  const Vec log = quick_log(Tag(), hn::Add(hn::Min(ratio, all(1e300)), all(1)));
  return hn::Mul(hn::Mul(sum, all(-0.5)), log);
}

/// The scores of the rows that have noise, which each need a factorisation of their own.
void score_noisy(const Rows& rows, const StudentView student, const double* own, double* distances,
                 double* scores) {
  const int dims = rows.dims;
  const Vectors white = scratch(2 * dims + packed_size(dims) + dims / row_block + 2);
  const Vectors factor = white.from(2 * dims);
  double* bases = factor.from(packed_size(dims)).data;
  double* constants = bases + row_block;
  for (int seen = 0; seen <= dims; ++seen) constants[seen] = log_constant(student, seen);
  for (Index at = rows.exact; at < rows.stride(); at += lanes()) {
    const double* seen = &rows.seen[at - rows.exact];
    for (Index i = 0; i < lanes(); ++i) bases[i] = constants[static_cast<int>(seen[i])];
    Vec log_det;
    Vec distance = whiten_noisy(rows, student, at, factor, white, white.from(dims), log_det);
    Vec base = hn::MulAdd(all(-0.5), log_det, load(bases));
    Vec dof = all(student.dof);
    if (own != nullptr && !all_below(load(own + at), least_own_share)) {
      base = hn::Add(base, leave_out(student, load(own + at), dims, seen, distance, dof));
    }
    store(distance, distances + at);
    if (scores == nullptr) continue;
    store(hn::Add(base, log_tail(hn::Div(distance, dof), hn::Add(dof, load(seen)))), scores + at);
  }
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
  const Index exact = rows.exact;
  measure_exact(rows, student, scratch(4 * dims), distances);
  if (rows.noisy() > 0) score_noisy(rows, student, own, distances, scores);
  if (scores == nullptr) return;
  const StudentView copy = student;  // No store can change this, so its quotients leave the loop.
  const Vec base = all(log_constant(copy, dims) - copy.log_det / 2);
  const Vec over_dof = all(1 / copy.dof);
  const Vec sum = all(copy.dof + dims);
  for (Index at = 0; at < exact; at += lanes()) {
    Vec distance = load(distances + at);
    if (own == nullptr || all_below(load(own + at), least_own_share)) {
      store(hn::Add(base, log_tail(hn::Mul(distance, over_dof), sum)), scores + at);
      continue;
    }
    Vec dof;
    const Vec change = leave_out(copy, load(own + at), dims, nullptr, distance, dof);
    store(distance, distances + at);
    const Vec tail = log_tail(hn::Div(distance, dof), hn::Add(dof, all(dims)));
    store(hn::Add(hn::Add(base, change), tail), scores + at);
  }
}

void share_rows_simd(std::span<double* const> scores, double inverse_temperature, double cutoff,
                     const double* totals, Index stride) {
  for (Index at = 0; at < stride; at += lanes()) {
    Vec best = load(scores[0] + at);
    for (const double* score : scores) best = hn::Max(best, load(score + at));
    Vec sum = all(0);
    for (double* score : scores) {
      const Vec behind = hn::Mul(hn::Sub(load(score + at), best), all(inverse_temperature));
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
  const Vectors sum_x = scratch(3 * dims + size);
  const Vectors sum_xx = sum_x.from(dims);
  const Vectors centred = sum_xx.from(size);
  for (int i = 0; i < dims + size; ++i) sum_x.set(i, all(0));
  Vec weight = all(0);
  // Two vectors of rows share each visit to the sums. A last one goes with itself, at weight 0.
  const auto next_weighted = [&](Index at) HWY_ATTR {
    while (at < rows.exact && all_below(load(weights + at), 1e-30)) at += lanes();
    return at;
  };
  for (Index a = next_weighted(0), b = 0; a < rows.exact; a = next_weighted(b + lanes())) {
    b = next_weighted(a + lanes());
    const Index second_at = b < rows.exact ? b : a;
    const Vec r_a = load(weights + a);
    const Vec r_b = b < rows.exact ? load(weights + b) : all(0);
    weight = hn::Add(weight, hn::Add(r_a, r_b));
    const double* values = rows.values.data();
    Vectors entry = sum_xx;
    for (int i = 0; i < dims; ++i, values += stride) {
      const Vec x_a = hn::Sub(load(values + a), all(student.mean[i]));
      const Vec x_b = hn::Sub(load(values + second_at), all(student.mean[i]));
      const Vec weighted_a = hn::Mul(r_a, x_a);
      const Vec weighted_b = hn::Mul(r_b, x_b);
      centred.set(2 * i, x_a);
      centred.set(2 * i + 1, x_b);
      sum_x.set(i, hn::Add(sum_x.get(i), hn::Add(weighted_a, weighted_b)));
      Vectors other = centred;
      for (int j = 0; j <= i; ++j, entry = entry.from(1), other = other.from(2)) {
        entry.set(0, hn::MulAdd(weighted_a, other.get(0),
                                hn::MulAdd(weighted_b, other.get(1), entry.get(0))));
      }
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

void share_rows(std::span<double* const> scores, double inverse_temperature, double cutoff,
                const double* totals, Index stride) {
  HWY_DYNAMIC_DISPATCH(share_rows_simd)(scores, inverse_temperature, cutoff, totals, stride);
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
