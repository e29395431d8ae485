#include "kernels/masses.h"

#include <vector>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/masses.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

void bell_masses_simd(const Bell& bell, const float* positions, const float* offsets, float unit,
                      std::span<float> logits) {
  const Vec centre = all(bell.centre);
  const Vec inverse_width = all(bell.inverse_width);
  const Vec power = all(bell.power);
  Vec best = all(-3e38F);
  for (Index i = 0; i < std::ssize(logits); i += lanes()) {
    const Vec t = hn::Mul(hn::Sub(load(positions + i), centre), inverse_width);
    const Vec log = hn::Log(Tag(), hn::Min(hn::MulAdd(t, t, all(1)), all(1e30F)));
    const Vec logit =
        hn::NegMulAdd(power, log, hn::MulAdd(load(&logits[i]), all(unit), load(offsets + i)));
    best = hn::Max(best, logit);
    store(logit, &logits[i]);
  }
  best = hn::MaxOfLanes(Tag(), best);
  for (Index i = 0; i < std::ssize(logits); i += lanes()) {
    store(limited_exp(hn::Sub(load(&logits[i]), best)), &logits[i]);
  }
}

// Differences are taken between the masses beyond each border, away from the location, so that
// both tails keep their precision.
void add_logistic_masses_simd(const float* borders, Index count, float location, float scale,
                              float weight, float* masses) {
  std::vector<float> beyond(count + 2 * width_block);
  for (Index i = 0; i <= count; i += lanes()) {
    const Vec gap = hn::Sub(load(borders + i), all(location));
    const Vec odds = limited_exp(hn::Max(hn::Mul(hn::Abs(gap), all(-1 / scale)), all(-50)));
    const Vec tail = hn::Div(odds, hn::Add(odds, all(1)));
    store(hn::IfThenElse(hn::Gt(gap, all(0)), hn::Neg(tail), tail), &beyond[i]);
  }
  for (Index i = 0; i < count; i += lanes()) {
    const Vec low = load(&beyond[i]);
    const Vec high = load(&beyond[i + 1]);
    const auto across = hn::And(hn::Gt(low, all(0)), hn::Lt(high, all(0)));
    const Vec mass = hn::Add(hn::Sub(high, low), hn::IfThenElseZero(across, all(1)));
    store(hn::MulAdd(hn::Max(mass, all(0)), all(weight), load(masses + i)), masses + i);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(bell_masses_simd);
HWY_EXPORT(add_logistic_masses_simd);

void bell_masses(const Bell& bell, const float* positions, const float* offsets, float unit,
                 std::span<float> logits) {
  HWY_DYNAMIC_DISPATCH(bell_masses_simd)(bell, positions, offsets, unit, logits);
}

void add_logistic_masses(const float* borders, Index count, float location, float scale,
                         float weight, float* masses) {
  HWY_DYNAMIC_DISPATCH(add_logistic_masses_simd)(borders, count, location, scale, weight, masses);
}

}  // namespace posterity
#endif
