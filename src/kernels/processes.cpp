#include "kernels/processes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/processes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace doubles;

namespace {

/// Turns squared distances into covariances. The cap on the exponent keeps far points out of the
/// slow, subnormal range, and changes a correlation by less than 1e-39.
HWY_INLINE void correlate(const Covariance& covariance, Index count, double* cells,
                          double* gradients) {
  const Vec variance = all(covariance.variance);
  const bool matern = covariance.correlation == Correlation::matern;
  for (Index j = 0; j < count; j += lanes()) {
    const Vec square = load(cells + j);
    const Vec s =
        hn::Min(matern ? hn::Sqrt(hn::Mul(square, all(5))) : hn::Mul(square, all(0.5)), all(100));
    Vec value = hn::Mul(variance, hn::Exp(Tag(), hn::Neg(s)));
    Vec gradient = value;
    if (matern) {
      const Vec linear = hn::MulAdd(s, value, value);
      gradient = hn::Mul(linear, all(5.0 / 3));
      value = hn::MulAdd(hn::Mul(hn::Mul(s, s), all(1.0 / 3)), value, linear);
    }
    store(value, cells + j);
    if (gradients != nullptr) store(gradient, gradients + j);
  }
}

void fill_covariance(const Covariance& covariance, MatrixView left, MatrixView right,
                     bool upper_only, double* out, double* gradients) {
  const Index width = right.cols();
  std::vector<double> scales(covariance.lengths.size());
  for (Index c = 0; c < left.rows(); ++c) scales[c] = 1 / covariance.lengths[c];
  for (Index i = 0; i < left.cols(); ++i) {
    const Index first = upper_only ? block_start(i) : 0;
    // Two vectors at a time share each broadcast, and hide each other's latency.
    for (Index j = first; j < width; j += 2 * lanes()) {
      const Index next = std::min(j + lanes(), width - lanes());
      Vec square = all(0);
      Vec next_square = all(0);
      for (Index c = 0; c < left.rows(); ++c) {
        const double* row = right.data() + c * width;
        const Vec own = all(left(c, i));
        const Vec scale = all(scales[c]);
        const Vec gap = hn::Mul(hn::Sub(load(row + j), own), scale);
        const Vec next_gap = hn::Mul(hn::Sub(load(row + next), own), scale);
        square = hn::MulAdd(gap, gap, square);
        next_square = hn::MulAdd(next_gap, next_gap, next_square);
      }
      store(square, out + i * width + j);
      store(next_square, out + i * width + next);
    }
    const Index at = i * width + first;
    correlate(covariance, width - first, out + at, gradients == nullptr ? nullptr : gradients + at);
  }
}

}  // namespace

void cross_covariance_simd(const Covariance& covariance, MatrixView left, MatrixView right,
                           double* out, double* gradients) {
  fill_covariance(covariance, left, right, false, out, gradients);
}

void own_covariance_simd(const Covariance& covariance, MatrixView points, double* out,
                         double* gradients) {
  fill_covariance(covariance, points, points, true, out, gradients);
}

void sum_length_terms_simd(MatrixView points, const double* weights, double* inverse,
                           const double* gradients, double* out) {
  const Index size = points.cols();
  for (Index i = 0; i < size; ++i) {
    for (Index j = block_start(i); j < size; j += lanes()) {
      const Index at = i * size + j;
      const Vec gap = hn::MulSub(all(weights[i]), load(weights + j), load(inverse + at));
      const auto above = hn::Gt(hn::Iota(Tag(), static_cast<double>(j)), all(i));
      store(hn::IfThenElseZero(above, hn::Mul(gap, load(gradients + at))), inverse + at);
    }
  }
  for (Index c = 0; c < points.rows(); ++c) {
    const double* x = points.data() + c * size;
    Vec sum = all(0);
    for (Index i = 0; i < size; ++i) {
      Vec row = all(0);
      for (Index j = block_start(i); j < size; j += lanes()) {
        const Vec gap = hn::Sub(load(x + j), all(x[i]));
        row = hn::MulAdd(hn::Mul(gap, load(inverse + i * size + j)), gap, row);
      }
      sum = hn::Add(sum, row);
    }
    out[c] = total(sum);
  }
}

void fill_waves_simd(MatrixView frequencies, const double* amplitudes, MatrixView points,
                     double* out) {
  const Index width = points.cols();
  double* sines = out + frequencies.rows() * width;
  for (Index w = 0; w < frequencies.rows(); ++w) {
    for (Index j = 0; j < width; j += lanes()) {
      Vec phase = all(0);
      for (Index c = 0; c < points.rows(); ++c) {
        phase = hn::MulAdd(all(frequencies(w, c)), load(points.data() + c * width + j), phase);
      }
      store(hn::Mul(hn::Cos(Tag(), phase), all(amplitudes[w])), out + w * width + j);
      store(hn::Mul(hn::Sin(Tag(), phase), all(amplitudes[w])), sines + w * width + j);
    }
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(cross_covariance_simd);
HWY_EXPORT(own_covariance_simd);
HWY_EXPORT(sum_length_terms_simd);
HWY_EXPORT(fill_waves_simd);

void cross_covariance(const Covariance& covariance, MatrixView left, MatrixView right, double* out,
                      double* gradients) {
  HWY_DYNAMIC_DISPATCH(cross_covariance_simd)(covariance, left, right, out, gradients);
}

void own_covariance(const Covariance& covariance, MatrixView points, double* out,
                    double* gradients) {
  HWY_DYNAMIC_DISPATCH(own_covariance_simd)(covariance, points, out, gradients);
}

void sum_length_terms(MatrixView points, const double* weights, double* inverse,
                      const double* gradients, double* out) {
  HWY_DYNAMIC_DISPATCH(sum_length_terms_simd)(points, weights, inverse, gradients, out);
}

void fill_waves(MatrixView frequencies, const double* amplitudes, MatrixView points, double* out) {
  HWY_DYNAMIC_DISPATCH(fill_waves_simd)(frequencies, amplitudes, points, out);
}

}  // namespace posterity
#endif
