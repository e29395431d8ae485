#include "kernels/mixture.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/aligned.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/mixture.cpp"
#include <hwy/foreach_target.h>

#include "kernels/rough-inl.h"
#include "kernels/students-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using namespace doubles;

/// A row with less of a share in a slot is not worth taking out of it.
constexpr double least_own_share = 1e-3;
/// Squared distances are limited to this, which leaves single precision some room.
constexpr double farthest = 1e30;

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

/// Writes the squared distances of the exact rows from `first` to `end`. Whitening a row is one
/// chain of dependent steps, so several vectors of rows go together. Near the end some are the
/// same.
template <int Dims>
void measure_exact(const Rows& rows, const StudentView& student, Index first, Index end,
                   double* distances) {
  constexpr int ways = Dims > 0 ? 2 : 4;
  const int dims = Dims > 0 ? Dims : rows.dims;
  const Index stride = rows.stride();
  const Index last = end - first - lanes();
  const double* const start = rows.values.data();  // Null if there are no dimensions.
  const double* const means = student.mean;
  const double* const factors = student.root;
  Registers<ways * Dims> white(Dims > 0 ? Vectors{} : scratch(ways * dims));
  for (Index top = 0; top <= last; top += ways * lanes()) {
    std::array<Index, ways> at;
    Vec sums[ways];  // NOLINT(*-avoid-c-arrays)
    for (int w = 0; w < ways; ++w) at[w] = std::min(top + w * lanes(), last), sums[w] = all(0);
    const double* root = factors;
#pragma GCC unroll 6
    for (int i = 0; i < dims; ++i) {
      Vec x[ways];  // NOLINT(*-avoid-c-arrays)
      for (int w = 0; w < ways; ++w)
        x[w] = hn::Sub(load(start + first + i * stride + at[w]), all(means[i]));
      for (int k = 0; k < i; ++k) {
        const Vec factor = all(*root++);
        for (int w = 0; w < ways; ++w) x[w] = hn::NegMulAdd(factor, white.get(k * ways + w), x[w]);
      }
      const Vec factor = all(*root++);
      for (int w = 0; w < ways; ++w) {
        white.set(i * ways + w, x[w] = hn::Mul(x[w], factor));
        sums[w] = hn::MulAdd(x[w], x[w], sums[w]);
      }
    }
    for (int w = 0; w < ways; ++w) store(sums[w], distances + at[w]);
  }
}

/// Writes the squared distances of the rows from `first` to `end`, and for those that have noise,
/// which each need a factorisation of their own, the scores that they would have at the mean.
void measure_rows(const Rows& rows, const StudentView& student, Index first, Index end,
                  double* distances, double* peaks) {
  const int dims = rows.dims;
  const Index exact = std::clamp(rows.exact, first, end);
  for_dims(dims, []<int Dims> { return measure_exact<Dims>; })(rows, student, first, exact,
                                                               distances);
  if (exact == end) return;

  const Vectors white = scratch(2 * dims + packed_size(dims) + dims / row_block + 1);
  const Vectors factor = white.from(2 * dims);
  double* constants = factor.from(packed_size(dims)).data;
  for (int seen = 0; seen <= dims; ++seen) constants[seen] = log_constant(student, seen);
  for (Index i = exact; peaks != nullptr && i < end; ++i) {
    peaks[i - first] = constants[static_cast<int>(rows.seen[i - rows.exact])];
  }
  for (Index at = exact; at < end; at += lanes()) {
    Vec log_det;
    store(whiten_noisy(rows, student, at, factor, white, white.from(dims), log_det),
          distances + at - first);
    if (peaks == nullptr) continue;
    store(hn::MulAdd(all(-0.5), log_det, load(peaks + at - first)), peaks + at - first);
  }
}

/// Takes rows out of the posterior, each with its own weight r, which changes their distances and
/// degrees of freedom. Returns the change in the rest of their scores.
/// With k the count for the mean and Psi the posterior scatter, taking the row out moves the mean
/// away by k / (k - r) and shrinks det Psi by 1 - r k / (k - r) (x - mean)' Psi^-1 (x - mean).
template <class V, class D = hn::DFromV<V>>
HWY_INLINE V leave_out(const StudentView& student, const double* own, V seen, V& distance, V& dof) {
  const auto all = [](double value) HWY_ATTR { return rough::all<D>(value); };
  const double count = student.mean_count;
  const double to_scale = (count + 1) / (count * student.posterior_dof);
  const auto r = rough::load<D>(own);
  // A row that is alone in its slot leaves next to nothing, so this is rounded last.
  const auto left = hn::Max(all(1e-4), rough::narrowed<D>([&](Index at) HWY_ATTR {
                              return hn::Sub(doubles::all(count), load(own + at));
                            }));
  const auto dof_left = hn::Max(hn::Sub(all(student.posterior_dof), r), all(0.5));
  const auto leverage = hn::Mul(hn::Mul(r, distance), all(count * to_scale));
  const auto away = hn::Div(all(count), left);
  const auto loosen = hn::Div(left, hn::Max(hn::Sub(left, leverage), hn::Mul(left, all(1e-6))));
  const auto narrow =
      hn::Div(hn::Mul(hn::Mul(left, dof_left), all(to_scale)), hn::Add(left, all(1)));
  const auto kept = hn::Max(hn::NegMulAdd(r, all(1 / student.weight), all(1)), all(1e-6));
  const auto stretch = hn::Mul(hn::Mul(hn::Mul(away, away), narrow), loosen);
  distance = hn::Min(hn::Mul(stretch, distance), all(farthest));
  dof = hn::Min(all(student.dof), dof_left);
  return hn::Mul(all(0.5), hn::MulAdd(seen, rough::log(narrow),
                                      rough::log(hn::Mul(hn::Mul(kept, kept), loosen))));
}

/// Writes one contender's distances and scores of the contest's rows, and raises `best` to those.
void score_contender(const Rows& rows, const Contest& contest, const Contender& contender,
                     const float* offsets, float* scores, float* best) {
  using rough::all, rough::load, rough::store;
  const StudentView student = contender.student;  // No store can change a copy.
  const Index size = contest.end - contest.first;
  const Index exact = rows.exact - contest.first;
  alignas(64) std::array<double, contest_rows> distances;
  alignas(64) std::array<double, contest_rows> peaks;
  measure_rows(rows, student, contest.first, contest.end, distances.data(), peaks.data());
  const double exact_peak = log_constant(student, rows.dims) - student.log_det / 2;
  const double dims = rows.dims;
  const double* own = contest.leave_out ? contender.weights + contest.first : nullptr;
  float* const found = contender.distances + contest.first;
  const auto step = [&]<class D>(D /*tag*/, Index at) HWY_ATTR {
    const auto seen = at < exact ? all<D>(dims) : load<D>(&rows.seen[at - exact]);
    auto peak = at < exact ? all<D>(exact_peak) : load<D>(&peaks[at]);
    auto distance = hn::Min(load<D>(&distances[at]), all<D>(farthest));
    auto dof = all<D>(student.dof);
    if (own != nullptr && !rough::all_below(load<D>(own + at), least_own_share)) {
      peak = hn::Add(peak, leave_out(student, own + at, seen, distance, dof));
    }
    if (offsets != nullptr) peak = hn::Add(peak, load<D>(offsets + at));
    const auto score = hn::MulAdd(hn::Mul(hn::Add(dof, seen), all<D>(-0.5)),
                                  rough::log1p(hn::Div(distance, dof)), peak);
    store(distance, found + at);
    store(score, scores + at);
    store(hn::Max(score, load<D>(best + at)), best + at);
  };
  for (Index at = 0; const Index end : {std::clamp<Index>(exact, 0, size), size})
    rough::for_vectors(std::exchange(at, end), end, step);
}

}  // namespace

void score_rows_simd(const Rows& rows, const StudentView& student, double* distances,
                     double* scores) {
  measure_rows(rows, student, 0, rows.stride(), distances, scores);
  if (scores == nullptr) return;
  const Vec exact_peak = all(log_constant(student, rows.dims) - student.log_det / 2);
  const Vec dims = all(rows.dims);
  const Vec dof = all(student.dof);
  const Vec over_dof = all(1 / student.dof);
  for (Index at = 0, exact = rows.exact, end = rows.stride(); at < end; at += lanes()) {
    const Vec seen = at < exact ? dims : load(&rows.seen[at - exact]);
    const Vec ratio = hn::Min(hn::Mul(load(distances + at), over_dof), all(1e300));
    store(
        hn::MulAdd(hn::Mul(hn::Add(dof, seen), all(-0.5)), quick_log(Tag(), hn::Add(ratio, all(1))),
                   at < exact ? exact_peak : load(scores + at)),
        scores + at);
  }
}

void share_rows_simd(Matrix& scores, double inverse_temperature) {
  const Index stride = scores.cols();
  double* const end = scores.data() + scores.rows() * stride;
  for (double* first = scores.data(); first < scores.data() + stride; first += lanes()) {
    const Index size = end - first;
    Vec best = load(first);
    for (Index at = stride; at < size; at += stride) best = hn::Max(best, load(first + at));
    Vec sum = all(0);
    for (Index at = 0; at < size; at += stride) {
      const Vec share =
          quick_exp(Tag(), hn::Mul(hn::Sub(load(first + at), best), all(inverse_temperature)));
      store(share, first + at);
      sum = hn::Add(sum, share);
    }
    const Vec factor = hn::Div(all(1), sum);
    for (Index at = 0; at < size; at += stride)
      store(hn::Mul(load(first + at), factor), first + at);
  }
}

void compete_for_rows_simd(const Rows& rows, std::span<const Contender> contenders,
                           const Contest& contest) {
  const Index size = contest.end - contest.first;
  const Index count = std::ssize(contenders);
  thread_local AlignedFloats table;
  if (std::ssize(table) < count * size) table.resize(count * size);
  float* const scores = table.data();
  alignas(64) std::array<float, contest_rows> best;
  alignas(64) std::array<float, contest_rows> sums;
  rough::for_vectors(0, size, [&]<class D>(D /*tag*/, Index at) HWY_ATTR {
    rough::store(rough::all<D>(-HUGE_VAL), &best[at]);
    rough::store(rough::all<D>(0), &sums[at]);
  });
  for (Index s = 0; s < count; ++s) {
    score_contender(rows, contest, contenders[s],
                    contest.offsets != nullptr ? contest.offsets + s * size : nullptr,
                    scores + s * size, best.data());
  }

  const double to_bits = contest.inverse_temperature * log2e;
  const double least_bits = -contest.cutoff * log2e;
  for (float* shares = scores; shares < scores + count * size; shares += size) {
    rough::for_vectors(0, size, [&]<class D>(D /*tag*/, Index at) HWY_ATTR {
      using rough::all, rough::load;
      const auto bits = hn::Mul(hn::Sub(load<D>(shares + at), load<D>(&best[at])), all<D>(to_bits));
      const auto share = hn::IfThenElseZero(hn::Ge(bits, all<D>(least_bits)), power_of_two(bits));
      rough::store(share, shares + at);
      rough::store(hn::Add(share, load<D>(&sums[at])), &sums[at]);
    });
  }

  alignas(64) std::array<double, contest_rows> factors;
  const double* const totals = contest.totals + contest.first;
  for (Index at = 0; at < size; at += lanes()) {
    store(hn::Div(load(totals + at), rough::widened(&sums[at])), &factors[at]);
  }
  for (Index s = 0; s < count; ++s) {
    double* const weights = contenders[s].weights + contest.first;
    for (Index at = 0; at < size; at += lanes()) {
      store(hn::Mul(rough::widened(scores + s * size + at), load(&factors[at])), weights + at);
    }
  }
}

double split_entropy_simd(const double* a, const double* b, Index stride) {
  using rough::all, rough::load;
  double sum = 0;
  rough::for_vectors(0, stride, [&]<class D>(D /*tag*/, Index at) HWY_ATTR {
    const auto x = hn::Max(load<D>(a + at), all<D>(1e-20));
    const auto y = hn::Max(load<D>(b + at), all<D>(1e-20));
    if (rough::all_below(hn::Min(x, y), 1e-4)) return;
    const auto reciprocal = hn::Div(all<D>(1), hn::Add(x, y));
    sum -= rough::total(hn::MulAdd(x, rough::log(hn::Mul(x, reciprocal)),
                                   hn::Mul(y, rough::log(hn::Mul(y, reciprocal)))));
  });
  return sum;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(score_rows_simd);
HWY_EXPORT(share_rows_simd);
HWY_EXPORT(compete_for_rows_simd);
HWY_EXPORT(split_entropy_simd);

void score_rows(const Rows& rows, const StudentView& student, double* distances, double* scores) {
  HWY_DYNAMIC_DISPATCH(score_rows_simd)(rows, student, distances, scores);
}

void share_rows(Matrix& scores, double inverse_temperature) {
  HWY_DYNAMIC_DISPATCH(share_rows_simd)(scores, inverse_temperature);
}

void compete_for_rows(const Rows& rows, std::span<const Contender> contenders,
                      const Contest& contest) {
  HWY_DYNAMIC_DISPATCH(compete_for_rows_simd)(rows, contenders, contest);
}

double split_entropy(const double* a, const double* b, Index stride) {
  return HWY_DYNAMIC_DISPATCH(split_entropy_simd)(a, b, stride);
}

}  // namespace posterity
#endif
