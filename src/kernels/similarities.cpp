#include "kernels/similarities.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/similarities.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

/// e^-x for x >= 0, kept clear of the subnormal numbers.
HWY_INLINE Vec decay(Vec x, float most) { return hn::Exp(Tag(), hn::Neg(hn::Min(x, all(most)))); }

}  // namespace

void to_covariances_simd(Panel& squares, Matern matern) {
  for (float *at = squares[0], *end = squares[squares.rows()]; at != end; at += lanes()) {
    const Vec r = hn::Min(hn::Sqrt(load(at)), all(30));
    const Vec rise = hn::Mul(r, hn::MulAdd(r, all(matern.smooth / 3), all(matern.smooth)));
    store(hn::Mul(decay(r, 30), hn::Add(rise, all(matern.smooth + matern.rough))), at);
  }
}

Matern to_weighted_gradients_simd(Panel& squares, const Panel& weights, Matern matern) {
  Vec smooth = all(0);
  Vec rough = all(0);
  for (Index i = 0; i < squares.rows(); ++i) {
    for (Index j = 0; j < squares.cols(); j += lanes()) {
      const Vec r = hn::Min(hn::Sqrt(load(squares[i] + j)), all(30));
      const Vec weighted = before(squares.cols(), j, hn::Mul(load(weights[i] + j), decay(r, 30)));
      const Vec line = hn::Add(r, all(1));
      smooth = hn::MulAdd(weighted, hn::MulAdd(hn::Mul(r, r), all(1.0F / 3), line), smooth);
      rough = hn::Add(rough, weighted);
      const Vec gradient = hn::MulAdd(line, all(-matern.smooth / 6),
                                      hn::Div(all(-matern.rough / 2), hn::Max(r, all(1e-3F))));
      store(hn::IfThenElseZero(hn::Gt(r, all(0)), hn::Mul(weighted, gradient)), squares[i] + j);
    }
  }
  return {total(smooth), total(rough)};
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
HWY_EXPORT(to_neighbour_weights_simd);

void to_covariances(Panel& squares, Matern matern) {
  HWY_DYNAMIC_DISPATCH(to_covariances_simd)(squares, matern);
}

Matern to_weighted_gradients(Panel& squares, const Panel& weights, Matern matern) {
  return HWY_DYNAMIC_DISPATCH(to_weighted_gradients_simd)(squares, weights, matern);
}

std::vector<float> to_neighbour_weights(Panel& squares, float softening) {
  return HWY_DYNAMIC_DISPATCH(to_neighbour_weights_simd)(squares, softening);
}

}  // namespace posterity
#endif
