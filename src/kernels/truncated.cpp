#include "kernels/truncated.h"

#include <array>
#include <cmath>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/truncated.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

constexpr float root_tau = 2.50662827F;

/// e^x, limited below so that products of a few results stay out of the slow, subnormal range.
HWY_INLINE Vec small_exp(Vec x) { return limited_exp(hn::Max(x, all(-20))); }

/// A bound in a component's standard units, with the normal density and CDF there.
struct Edge {
  Vec z;
  Vec density;
  Vec below;
};

// The tail is formula 26.2.17 of Abramowitz and Stegun, within 1e-7.
HWY_INLINE Edge edge_at(Vec z) {
  z = hn::Min(hn::Max(z, all(-6)), all(6));
  const Vec density = hn::Mul(limited_exp(hn::Mul(hn::Mul(z, z), all(-0.5F))), all(1 / root_tau));
  const Vec t = hn::Div(all(1), hn::MulAdd(hn::Abs(z), all(0.2316419F), all(1)));
  Vec series = all(1.330274429F);
  for (const float c : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F}) {
    series = hn::MulAdd(series, t, all(c));
  }
  const Vec tail = hn::Mul(hn::Mul(series, t), density);
  return {z, density, hn::IfThenElse(hn::Lt(z, all(0)), tail, hn::Sub(all(1), tail))};
}

/// What the first pass over the components leaves for the second.
enum Part : std::uint8_t { exponent, standard, precision, share, mass, shift, stretch, parts };

/// The density of a column is e^level x inside / (total x sqrt(2 pi)).
struct Density {
  Vec level;
  Vec inside;
  Vec total;
};

HWY_INLINE Density evaluate(const Panel& mixtures, const Panel& cases, Index at, Panel& kept) {
  const Index count = mixtures.rows() / 3;
  Vec top_logit = all(-HUGE_VALF);
  for (Index m = 0; m < count; ++m) top_logit = hn::Max(top_logit, load(mixtures[m] + at));
  Density sums{all(-HUGE_VALF), all(0), all(0)};
  for (Index m = 0; m < count; ++m) {
    const Vec logit = hn::Sub(load(mixtures[m] + at), top_logit);
    const Vec mean = load(mixtures[count + m] + at);
    const Vec log_sd =
        hn::Min(hn::Max(load(mixtures[2 * count + m] + at), all(least_log_sd)), all(most_log_sd));
    const Vec scale = limited_exp(hn::Neg(log_sd));
    const Vec z = hn::Mul(hn::Sub(load(cases[case_value] + at), mean), scale);
    const Edge low = edge_at(hn::Mul(hn::Sub(load(cases[case_low] + at), mean), scale));
    const Edge high = edge_at(hn::Mul(hn::Sub(load(cases[case_high] + at), mean), scale));
    const Vec power = hn::MulAdd(hn::Mul(z, z), all(-0.5F), hn::Sub(logit, log_sd));
    const Vec weight = small_exp(logit);
    const Vec within = hn::Add(hn::Sub(high.below, low.below), all(spare_mass));
    sums.level = hn::Max(sums.level, power);
    sums.total = hn::MulAdd(weight, within, sums.total);
    const Index row = m * parts;
    store(power, kept[row + exponent]);
    store(z, kept[row + standard]);
    store(scale, kept[row + precision]);
    store(weight, kept[row + share]);
    store(within, kept[row + mass]);
    store(hn::Sub(low.density, high.density), kept[row + shift]);
    store(hn::MulSub(low.z, low.density, hn::Mul(high.z, high.density)), kept[row + stretch]);
  }
  for (Index m = 0; m < count; ++m) {
    float* const power = kept[m * parts + exponent];
    store(small_exp(hn::Sub(load(power), sums.level)), power);
    sums.inside = hn::Add(sums.inside, load(power));
  }
  return sums;
}

}  // namespace

void truncated_log_densities_simd(const Panel& mixtures, const Panel& cases, float* logs) {
  Panel kept(mixtures.rows() / 3 * parts, width_block);
  std::array<float, width_block> ratios{};
  for (Index at = 0; at < mixtures.cols(); at += lanes()) {
    const Density density = evaluate(mixtures, cases, at, kept);
    store(density.level, logs + at);
    store(hn::Div(density.inside, hn::Mul(density.total, all(root_tau))), ratios.data());
    for (Index i = 0; i < lanes(); ++i) logs[at + i] += std::log(ratios[i]);
  }
}

void to_truncated_gradients_simd(const Panel& cases, Panel& mixtures) {
  const Index count = mixtures.rows() / 3;
  Panel kept(count * parts, width_block);
  for (Index at = 0; at < mixtures.cols(); at += lanes()) {
    const Density density = evaluate(mixtures, cases, at, kept);
    const Vec weight = load(cases[case_weight] + at);
    const Vec per_inside = hn::Div(weight, density.inside);
    const Vec per_total = hn::Div(weight, density.total);
    for (Index m = 0; m < count; ++m) {
      const Index row = m * parts;
      const Vec pull = hn::Mul(load(kept[row + exponent]), per_inside);
      const Vec push = hn::Mul(load(kept[row + share]), per_total);
      const Vec z = load(kept[row + standard]);
      const Vec by_mean = hn::MulSub(push, load(kept[row + shift]), hn::Mul(pull, z));
      const Vec by_log_sd =
          hn::MulSub(push, load(kept[row + stretch]), hn::Mul(pull, hn::MulSub(z, z, all(1))));
      // Past a limit, only a step back towards it counts.
      const Vec log_sd = load(mixtures[2 * count + m] + at);
      const auto is_stuck =
          hn::Or(hn::And(hn::Lt(log_sd, all(least_log_sd)), hn::Gt(by_log_sd, all(0))),
                 hn::And(hn::Gt(log_sd, all(most_log_sd)), hn::Lt(by_log_sd, all(0))));
      store(hn::MulSub(push, load(kept[row + mass]), pull), mixtures[m] + at);
      store(hn::Mul(by_mean, load(kept[row + precision])), mixtures[count + m] + at);
      store(hn::IfThenZeroElse(is_stuck, by_log_sd), mixtures[2 * count + m] + at);
    }
  }
}

void to_responsibilities_simd(const Panel& weights, Panel& logits) {
  for (Index at = 0; at < logits.cols(); at += lanes()) {
    Vec top = all(-HUGE_VALF);
    for (Index m = 0; m < logits.rows(); ++m) top = hn::Max(top, load(logits[m] + at));
    Vec sum = all(0);
    for (Index m = 0; m < logits.rows(); ++m) {
      const Vec part = limited_exp(hn::Max(hn::Sub(load(logits[m] + at), top), all(-30)));
      store(part, logits[m] + at);
      sum = hn::Add(sum, part);
    }
    const Vec factor = hn::Div(load(weights[0] + at), sum);
    for (Index m = 0; m < logits.rows(); ++m)
      store(hn::Mul(load(logits[m] + at), factor), logits[m] + at);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(truncated_log_densities_simd);
HWY_EXPORT(to_truncated_gradients_simd);
HWY_EXPORT(to_responsibilities_simd);

std::vector<float> truncated_log_densities(const Panel& mixtures, const Panel& cases) {
  std::vector<float> logs(mixtures.stride());
  HWY_DYNAMIC_DISPATCH(truncated_log_densities_simd)(mixtures, cases, logs.data());
  logs.resize(mixtures.cols());
  return logs;
}

void to_truncated_gradients(const Panel& cases, Panel& mixtures) {
  HWY_DYNAMIC_DISPATCH(to_truncated_gradients_simd)(cases, mixtures);
}

void to_responsibilities(const Panel& weights, Panel& logits) {
  HWY_DYNAMIC_DISPATCH(to_responsibilities_simd)(weights, logits);
}

}  // namespace posterity
#endif
