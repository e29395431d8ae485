#include "kernels/pairs.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/log_gamma.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pairs.cpp"
#include <hwy/foreach_target.h>

#include "kernels/students-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using namespace doubles;

using Coordinates = Vec[max_slot_dims];           // NOLINT(*-avoid-c-arrays)
using Entries = Vec[packed_size(max_slot_dims)];  // NOLINT(*-avoid-c-arrays)

HWY_INLINE Vec from(const Matrix& columns, int row, Index first) {
  return load(columns.data() + row * columns.cols() + first);
}

/// Replaces A by L D L', with L below the diagonal and 1 / D on it, and returns ln det A. Pivots
/// are raised as in `cholesky`.
Vec factor_lanes(int dims, Entries& a) {
  Coordinates unscaled;
  Vec det = all(1);
  Vec log_det = all(0);
  for (int i = 0; i < dims; ++i) {
    Vec* row = a + packed(i, 0);
    Vec pivot = row[i];
    for (int j = 0; j < i; ++j) {
      const Vec* above = a + packed(j, 0);
      Vec sum = row[j];
      for (int k = 0; k < j; ++k) sum = hn::NegMulAdd(unscaled[k], above[k], sum);
      unscaled[j] = sum;
      row[j] = hn::Mul(sum, above[j]);
      pivot = hn::NegMulAdd(sum, row[j], pivot);
    }
    pivot = hn::Max(pivot, hn::Max(hn::Mul(row[i], all(1e-13)), all(1e-100)));
    row[i] = hn::Div(all(1), pivot);
    det = hn::Mul(det, pivot);
    if (i % 3 == 2 || i == dims - 1) {  // Three of the least pivots still make a normal number.
      log_det = hn::Add(log_det, quick_log(Tag(), det));
      det = all(1);
    }
  }
  return log_det;
}

/// x' A x, where `entry(e)` is A's packed entry e.
HWY_INLINE Vec quadratic_lanes(int dims, const auto& entry, const Coordinates& x) {
  Vec sum = all(0);
  for (int i = 0; i < dims; ++i) {
    Vec below = all(0);
    for (int j = 0; j < i; ++j) below = hn::MulAdd(entry(packed(i, j)), x[j], below);
    sum = hn::MulAdd(x[i], hn::MulAdd(entry(packed(i, i)), x[i], hn::Add(below, below)), sum);
  }
  return sum;
}

/// x' A^-1 x, where `root(e)` is entry e of A's factor as `cholesky` leaves it.
HWY_INLINE Vec whitened_square(int dims, const auto& root, const Coordinates& x) {
  Coordinates white;
  Vec square = all(0);
  for (int i = 0; i < dims; ++i) {
    Vec sum = x[i];
    for (int k = 0; k < i; ++k) sum = hn::NegMulAdd(root(packed(i, k)), white[k], sum);
    white[i] = hn::Mul(sum, root(packed(i, i)));
    square = hn::MulAdd(white[i], white[i], square);
  }
  return square;
}

/// By Stirling's series at x + 8, for x from above 0 to 1e30.
Vec log_gamma_lanes(Vec x) {
  Vec product = all(1);
  for (int step = 0; step < 8; ++step, x = hn::Add(x, all(1))) product = hn::Mul(product, x);
  const Vec reciprocal = hn::Div(all(1), x);
  const Vec w = hn::Mul(reciprocal, reciprocal);
  Vec series = all(0);
  for (const double term : stirling_terms) series = hn::MulAdd(series, w, all(term));
  const Vec rest = hn::MulAdd(series, reciprocal, hn::Sub(all(half_log_two_pi), x));
  return hn::Sub(hn::MulAdd(hn::Sub(x, all(0.5)), quick_log(Tag(), x), rest),
                 quick_log(Tag(), product));
}

/// As `log_multi_gamma` takes it.
Vec log_multi_gamma_lanes(Vec dof, int dims) {
  Vec sum = all(0);
  if (dims % 2 == 1) sum = log_gamma_lanes(hn::Mul(hn::Sub(dof, all(dims - 1)), all(0.5)));
  const int pairs = dims / 2;
  if (pairs == 0) return sum;
  Vec x = hn::Sub(dof, all(2 * pairs - 1));
  sum = hn::MulAdd(all(pairs), log_gamma_lanes(x), sum);
  Vec rising = all(1);
  Vec product = all(1);
  for (int pair = 0; pair < pairs; ++pair, x = hn::Add(x, all(2))) {
    sum = hn::NegMulAdd(x, all(std::numbers::ln2), sum);
    product = hn::Mul(product, rising);
    rising = hn::Mul(rising, hn::MulAdd(x, x, x));
  }
  sum = hn::Add(sum, all(pairs * (half_log_two_pi + std::numbers::ln2 / 2)));
  return pairs > 1 ? hn::Add(sum, quick_log(Tag(), product)) : sum;
}

HWY_INLINE void add_outer_lanes(int dims, const Coordinates& x, Vec weight, Entries& a) {
  for (int i = 0; i < dims; ++i) {
    const Vec weighted = hn::Mul(weight, x[i]);
    for (int j = 0; j <= i; ++j) a[packed(i, j)] = hn::MulAdd(weighted, x[j], a[packed(i, j)]);
  }
}

/// The factor on the prior's scatter for slots of this size and scatter.
Vec volume_lanes(int dims, const PriorView& prior, Vec size, const Entries& scatter) {
  Vec trace = all(0);
  for (int i = 0, e = 0; i < dims; ++i) {
    for (int j = 0; j <= i; ++j, ++e)
      trace = hn::MulAdd(all((j < i ? 2 : 1) * prior.inverse[e]), scatter[e], trace);
  }
  Vec rows = all(prior.volume_rows);
  if (prior.any_scale)
    rows = hn::MulAdd(rows, quick_exp(Tag(), hn::Mul(size, all(-0.5))), all(1e-12));
  return hn::Div(hn::MulAdd(hn::Max(trace, all(0)), all((prior.dof - dims - 1) / dims), rows),
                 hn::Add(hn::Max(hn::Sub(size, all(1)), all(0)), rows));
}

}  // namespace

void draw_lines_simd(const SlotColumns& slots, Index a, Index first, PairLines& lines) {
  const auto dims = static_cast<int>(slots.centres.rows());
  for (Index at = 0; at < std::min(row_block, slots.count - first); at += lanes()) {
    const auto own = [a](const Matrix& columns) HWY_ATTR {
      return [a, &columns](int e) HWY_ATTR { return all(columns(e, a)); };
    };
    const auto other = [b = first + at](const Matrix& columns) HWY_ATTR {
      return [b, &columns](int e) HWY_ATTR { return from(columns, e, b); };
    };
    Entries average;
    for (int e = 0; e < packed_size(dims); ++e)
      average[e] = hn::Mul(hn::Add(own(slots.scales)(e), other(slots.scales)(e)), all(0.5));
    Coordinates gap;
    Vec square = all(0);
    Vec widest = all(0);
    for (int j = 0; j < dims; ++j) {
      gap[j] = hn::Sub(other(slots.centres)(j), own(slots.centres)(j));
      square = hn::MulAdd(gap[j], gap[j], square);
      widest = hn::Max(widest, hn::Div(hn::Mul(gap[j], gap[j]), average[packed(j, j)]));
    }
    const Vec variance = quadratic_lanes(dims, [&](int e) HWY_ATTR { return average[e]; }, gap);
    store(hn::Sqrt(square), &lines.distance[at]);
    store(hn::Sqrt(widest), &lines.column_separation[at]);
    store(hn::Div(square, hn::Sqrt(hn::Add(hn::Abs(variance), all(1e-30)))),
          &lines.plain_separation[at]);
    store(whitened_square(dims, other(slots.roots), gap), &lines.remoteness[0][at]);
    store(whitened_square(dims, own(slots.roots), gap), &lines.remoteness[1][at]);

    store(factor_lanes(dims, average), &lines.log_det[at]);
    Coordinates direction;
    Vec length = all(1e-30);
    for (int i = 0; i < dims; ++i) {
      for (int k = 0; k < i; ++k) gap[i] = hn::NegMulAdd(average[packed(i, k)], gap[k], gap[i]);
      direction[i] = hn::Mul(gap[i], average[packed(i, i)]);
      length = hn::MulAdd(gap[i], direction[i], length);
    }
    for (int i = dims - 1; i >= 0; --i) {
      store(direction[i], &lines.direction[i][at]);
      for (int k = 0; k < i; ++k)
        direction[k] = hn::NegMulAdd(average[packed(i, k)], direction[i], direction[k]);
    }
    store(length, &lines.length[at]);
    store(hn::Sqrt(hn::Abs(quadratic_lanes(dims, own(slots.scales), direction))),
          &lines.spreads[0][at]);
    store(hn::Sqrt(hn::Abs(quadratic_lanes(dims, other(slots.scales), direction))),
          &lines.spreads[1][at]);
  }
}

PairValues union_evidence_simd(const SlotColumns& slots, const PriorView& prior, Index a,
                               Index first) {
  const auto dims = static_cast<int>(slots.means.rows());
  PairValues evidence{};
  for (Index b = first; b < std::min(first + row_block, slots.count); b += lanes()) {
    const Vec size = hn::Add(all(slots.sizes(0, a)), from(slots.sizes, 0, b));
    const Vec share = hn::Div(from(slots.sizes, 0, b), size);
    Entries scatter;
    for (int e = 0; e < packed_size(dims); ++e)
      scatter[e] = hn::Add(all(slots.scatters(e, a)), from(slots.scatters, e, b));
    Coordinates gap;
    for (int j = 0; j < dims; ++j)
      gap[j] = hn::Sub(from(slots.means, j, b), all(slots.means(j, a)));
    add_outer_lanes(dims, gap, hn::Mul(all(slots.sizes(0, a)), share), scatter);

    const Vec growth = hn::MulAdd(size, all(1 / prior.mean_count), all(1));
    Vec volume = all(1);
    Vec prior_log_det = all(prior.log_det);
    if (prior.volume_rows > 0 && dims > 0) {
      volume = volume_lanes(dims, prior, size, scatter);
      prior_log_det = hn::MulAdd(all(dims), quick_log(Tag(), volume), prior_log_det);
    } else {
      for (int j = 0; j < dims; ++j)
        gap[j] = hn::MulAdd(gap[j], share, all(slots.means(j, a) - prior.mean[j]));
      add_outer_lanes(dims, gap, hn::Div(size, growth), scatter);
    }
    for (int e = 0; e < packed_size(dims); ++e)
      scatter[e] = hn::MulAdd(volume, all(prior.scatter[e]), scatter[e]);

    const Vec dof = hn::Add(all(prior.dof), size);
    Vec halved =
        hn::MulSub(all(prior.dof), prior_log_det, hn::Mul(dof, factor_lanes(dims, scatter)));
    halved = hn::NegMulAdd(all(dims), quick_log(Tag(), growth), halved);
    const Vec gammas =
        hn::Add(log_multi_gamma_lanes(dof, dims), log_gamma_lanes(hn::Add(size, all(1))));
    store(hn::MulAdd(halved, all(0.5), hn::Sub(gammas, all(prior.log_gamma))),
          &evidence[b - first]);
  }
  return evidence;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(draw_lines_simd);
HWY_EXPORT(union_evidence_simd);

void draw_lines(const SlotColumns& slots, Index a, Index first, PairLines& lines) {
  HWY_DYNAMIC_DISPATCH(draw_lines_simd)(slots, a, first, lines);
}

PairValues union_evidence(const SlotColumns& slots, const PriorView& prior, Index a, Index first) {
  return HWY_DYNAMIC_DISPATCH(union_evidence_simd)(slots, prior, a, first);
}

}  // namespace posterity
#endif
