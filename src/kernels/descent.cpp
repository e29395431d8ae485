#include "kernels/descent.h"

#include <cmath>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/descent.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

// With r = 1 / sqrt(1 + z^2) and the gate g = (1 + z r) / 2, the derivative of z g is g + z r^3
// / 2.
void soft_rectify_simd(Panel& values, Panel& slopes) {
  for (Index at = 0; at < values.rows() * values.stride(); at += lanes()) {
    const Vec z = load(values[0] + at);
    const Vec r = hn::Div(all(1), hn::Sqrt(hn::MulAdd(z, z, all(1))));
    const Vec half = hn::Mul(hn::Mul(z, r), all(0.5F));
    const Vec gate = hn::Add(half, all(0.5F));
    store(hn::Mul(z, gate), values[0] + at);
    store(hn::MulAdd(half, hn::Mul(r, r), gate), slopes[0] + at);
  }
}

void multiply_by_simd(const Panel& factors, Panel& values) {
  for (Index at = 0; at < values.rows() * values.stride(); at += lanes()) {
    store(hn::Mul(load(factors[0] + at), load(values[0] + at)), values[0] + at);
  }
}

void to_chances_simd(Panel& logits) {
  // The floor keeps products of chances clear of the slow, subnormal numbers.
  const auto odds = [](Vec logit) HWY_ATTR { return limited_exp(hn::Max(logit, all(-30))); };
  for (Index i = 0; i < logits.cols(); i += lanes()) {
    Vec top = logits.rows() == 1 ? all(0) : load(logits[0] + i);
    for (Index c = 0; c < logits.rows(); ++c) top = hn::Max(top, load(logits[c] + i));
    Vec sum = logits.rows() == 1 ? odds(hn::Neg(top)) : all(0);
    for (Index c = 0; c < logits.rows(); ++c) {
      const Vec own = odds(hn::Sub(load(logits[c] + i), top));
      store(own, logits[c] + i);
      sum = hn::Add(sum, own);
    }
    const Vec share = hn::Div(all(1), sum);
    for (Index c = 0; c < logits.rows(); ++c)
      store(hn::Mul(load(logits[c] + i), share), logits[c] + i);
  }
}

void mix_in_simd(const Panel& added, float share, float kept, Panel& values) {
  const float* from = added[0];
  for (float *at = values[0], *end = values[values.rows()]; at != end;
       at += lanes(), from += lanes()) {
    store(hn::MulAdd(load(from), all(share), hn::Mul(load(at), all(kept))), at);
  }
}

void adam_update_simd(const Panel& gradient, AdamStep step, Panel& means, Panel& squares,
                      Panel& weights) {
  const auto count = static_cast<float>(step.count);
  const Vec rate = all(step.rate * std::sqrt(1 - std::pow(AdamStep::square_memory, count)) /
                       (1 - std::pow(AdamStep::mean_memory, count)));
  const auto forget = [](float* moment, Vec fresh, float memory) HWY_ATTR {
    // The offset keeps the moments of a gradient that stays at 0 out of the slow, subnormal range.
    const Vec value =
        hn::MulAdd(hn::Sub(load(moment), fresh), all(memory), hn::Add(fresh, all(1e-25F)));
    store(value, moment);
    return value;
  };
  for (Index at = 0; at < weights.rows() * weights.stride(); at += lanes()) {
    const Vec slope = load(gradient[0] + at);
    const Vec mean = forget(means[0] + at, slope, AdamStep::mean_memory);
    const Vec square = forget(squares[0] + at, hn::Mul(slope, slope), AdamStep::square_memory);
    const Vec change = hn::Div(mean, hn::Add(hn::Sqrt(square), all(AdamStep::epsilon)));
    const Vec kept = hn::Mul(load(weights[0] + at), all(1 - step.rate * step.decay));
    store(hn::NegMulAdd(rate, change, kept), weights[0] + at);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(soft_rectify_simd);
HWY_EXPORT(multiply_by_simd);
HWY_EXPORT(to_chances_simd);
HWY_EXPORT(mix_in_simd);
HWY_EXPORT(adam_update_simd);

Panel soft_rectify(Panel& values) {
  Panel slopes(values.rows(), values.cols());
  HWY_DYNAMIC_DISPATCH(soft_rectify_simd)(values, slopes);
  return slopes;
}

void multiply_by(const Panel& factors, Panel& values) {
  HWY_DYNAMIC_DISPATCH(multiply_by_simd)(factors, values);
}

void to_chances(Panel& logits) { HWY_DYNAMIC_DISPATCH(to_chances_simd)(logits); }

void mix_in(const Panel& added, float share, float kept, Panel& values) {
  HWY_DYNAMIC_DISPATCH(mix_in_simd)(added, share, kept, values);
}

void adam_update(const Panel& gradient, AdamStep step, Panel& means, Panel& squares,
                 Panel& weights) {
  HWY_DYNAMIC_DISPATCH(adam_update_simd)(gradient, step, means, squares, weights);
}

}  // namespace posterity
#endif
