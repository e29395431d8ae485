#include "kernels/similarities.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/similarities.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

/// From its square. The limit keeps e^-r clear of the subnormal numbers.
HWY_INLINE Vec distance(const float* square) { return hn::Min(hn::Sqrt(load(square)), all(30)); }

HWY_INLINE Vec decay(Vec r) { return power_of_two(hn::Mul(r, all(-log2e))); }

/// The smooth part of the covariance, over e^-r and its amplitude.
HWY_INLINE Vec rise(Vec r) { return hn::MulAdd(r, hn::MulAdd(r, all(1.0F / 3), all(1)), all(1)); }

/// The covariance's derivative in r^2, over e^-r, or 0 where r is 0.
HWY_INLINE Vec slope(Vec r, Matern matern) {
  const Vec rough = hn::Div(all(-matern.rough / 2), hn::Max(r, all(1e-3F)));
  return hn::IfThenElseZero(hn::Gt(r, all(0)),
                            hn::MulAdd(hn::Add(r, all(1)), all(-matern.smooth / 6), rough));
}

}  // namespace

void to_covariances_simd(Panel& squares, Matern matern) {
  for (float *at = squares[0], *end = squares[squares.rows()]; at != end; at += lanes()) {
    const Vec r = distance(at);
    store(hn::Mul(decay(r), hn::MulAdd(rise(r), all(matern.smooth), all(matern.rough))), at);
  }
}

Matern to_weighted_gradients_simd(Panel& squares, const Panel& weights, Matern matern) {
  Vec smooth = all(0);
  Vec rough = all(0);
  for (Index i = 0; i < squares.rows(); ++i) {
    for (Index j = 0; j < squares.cols(); j += lanes()) {
      const Vec r = distance(squares[i] + j);
      const Vec weighted = before(squares.cols(), j, hn::Mul(load(weights[i] + j), decay(r)));
      smooth = hn::MulAdd(weighted, rise(r), smooth);
      rough = hn::Add(rough, weighted);
      store(hn::Mul(weighted, slope(r, matern)), squares[i] + j);
    }
  }
  return {total(smooth), total(rough)};
}

void to_slopes_simd(Panel& squares, Matern matern, const float* factors, float* smooth,
                    float* rough) {
  for (Index i = 0; i < squares.rows(); ++i) {
    for (Index j = 0; j < squares.cols(); j += lanes()) {
      const Vec r = distance(squares[i] + j);
      const Vec near = decay(r);
      const Vec weighted = hn::Mul(near, all(factors[i]));
      store(hn::MulAdd(hn::Mul(weighted, all(matern.smooth)), rise(r), load(smooth + j)),
            smooth + j);
      store(hn::MulAdd(weighted, all(matern.rough), load(rough + j)), rough + j);
      store(hn::Mul(near, slope(r, matern)), squares[i] + j);
    }
  }
}

std::vector<float> to_neighbour_weights_simd(Panel& squares, float softening) {
  std::vector<float> nearest(squares.stride());
  for (Index j = 0; j < squares.cols(); j += lanes()) {
    Vec least = load(squares[0] + j);
    for (Index i = 1; i < squares.rows(); ++i) least = hn::Min(least, load(squares[i] + j));
    store(least, &nearest[j]);
    Vec sum = all(0);
    for (Index i = 0; i < squares.rows(); ++i) {
      Vec ratio =
          hn::Div(hn::Add(least, all(softening)), hn::Add(load(squares[i] + j), all(softening)));
      ratio = hn::Max(ratio, all(1e-4F));
      ratio = hn::Mul(ratio, ratio);
      store(hn::Mul(ratio, ratio), squares[i] + j);
      sum = hn::MulAdd(ratio, ratio, sum);
    }
    const Vec share = hn::Div(all(1), sum);
    for (Index i = 0; i < squares.rows(); ++i) {
      store(hn::Mul(load(squares[i] + j), share), squares[i] + j);
    }
  }
  nearest.resize(squares.cols());
  return nearest;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(to_covariances_simd);
HWY_EXPORT(to_weighted_gradients_simd);
HWY_EXPORT(to_slopes_simd);
HWY_EXPORT(to_neighbour_weights_simd);

void to_covariances(Panel& squares, Matern matern) {
  HWY_DYNAMIC_DISPATCH(to_covariances_simd)(squares, matern);
}

Matern to_weighted_gradients(Panel& squares, const Panel& weights, Matern matern) {
  return HWY_DYNAMIC_DISPATCH(to_weighted_gradients_simd)(squares, weights, matern);
}

void to_slopes(Panel& squares, Matern matern, const float* factors, float* smooth, float* rough) {
  HWY_DYNAMIC_DISPATCH(to_slopes_simd)(squares, matern, factors, smooth, rough);
}

std::vector<float> to_neighbour_weights(Panel& squares, float softening) {
  return HWY_DYNAMIC_DISPATCH(to_neighbour_weights_simd)(squares, softening);
}

}  // namespace posterity
#endif
