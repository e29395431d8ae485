#include "kernels/perceptron.h"

#include <numbers>

#include "kernels/points.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/perceptron.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using namespace doubles;
static_assert(point_block == most_lanes);

/// exp(-|x|).
HWY_INLINE Vec decay(Vec x) { return quick_exp(Tag(), hn::Neg(hn::Abs(x))); }

/// 1 / (1 + exp(-x)), given decay(x).
HWY_INLINE Vec sigmoid(Vec x, Vec small) {
  return hn::Div(hn::IfThenElse(hn::Lt(x, all(0)), small, all(1)), hn::Add(all(1), small));
}

}  // namespace

void run_perceptron_simd(const Perceptron& network, MatrixView points, double* units,
                         double* logits) {
  const Index inputs = points.rows();
  const Index count = points.cols();
  const Vec bias = all(std::numbers::sqrt2 * network.weights[network.hidden * (inputs + 2)]);
  for (Index j = 0; j < count; j += lanes()) store(bias, logits + j);
  for (Index h = 0; h < network.hidden; ++h, units += count) {
    const double* w = network.weights + h * (inputs + 2);
    const Vec out = all(std::numbers::sqrt2 * w[inputs + 1]);
    for (Index j = 0; j < count; j += lanes()) {
      Vec unit = all(w[inputs]);
      for (Index c = 0; c < inputs; ++c) {
        unit = hn::MulAdd(all(w[c]), load(points.data() + c * count + j), unit);
      }
      if (!network.is_linear) {
        const Vec small = decay(hn::Add(unit, unit));
        unit = hn::CopySign(hn::Div(hn::Sub(all(1), small), hn::Add(all(1), small)), unit);
      }
      store(unit, units + j);
      store(hn::MulAdd(out, unit, load(logits + j)), logits + j);
    }
  }
}

double score_perceptron_simd(const Perceptron& network, MatrixView points, const double* signs,
                             double* units, double* logits, double* gradient) {
  const Index inputs = points.rows();
  const Index count = points.cols();
  double* errors = logits;
  Vec likelihood = all(0);
  Vec error_sum = all(0);
  for (Index j = 0; j < count; j += lanes()) {
    const Vec sign = load(signs + j);
    const Vec margin = hn::Mul(sign, load(logits + j));
    const Vec small = decay(margin);
    const Vec term = hn::Sub(hn::Min(margin, all(0)), quick_log(Tag(), hn::Add(all(1), small)));
    likelihood = hn::MulAdd(hn::Abs(sign), term, likelihood);
    const Vec error =
        hn::Mul(hn::Mul(sign, all(std::numbers::sqrt2)), sigmoid(hn::Neg(margin), small));
    store(error, errors + j);
    error_sum = hn::Add(error_sum, error);
  }
  for (Index h = 0; h < network.hidden; ++h, units += count, gradient += inputs + 2) {
    const double out = network.weights[h * (inputs + 2) + inputs + 1];
    Vec out_sum = all(0);
    Vec bias_sum = all(0);
    for (Index j = 0; j < count; j += lanes()) {
      const Vec unit = load(units + j);
      Vec error = load(errors + j);
      out_sum = hn::MulAdd(error, unit, out_sum);
      if (!network.is_linear) error = hn::Mul(error, hn::NegMulAdd(unit, unit, all(1)));
      bias_sum = hn::Add(bias_sum, error);
      store(error, units + j);
    }
    for (Index c = 0; c < inputs; ++c) {
      Vec sum = all(0);
      for (Index j = 0; j < count; j += lanes()) {
        sum = hn::MulAdd(load(units + j), load(points.data() + c * count + j), sum);
      }
      gradient[c] = out * total(sum);
    }
    gradient[inputs] = out * total(bias_sum);
    gradient[inputs + 1] = total(out_sum);
  }
  *gradient = total(error_sum);
  return total(likelihood);
}

void add_class_probabilities_simd(const double* logits, Index count, double* zeros, double* ones) {
  for (Index j = 0; j < count; j += lanes()) {
    const Vec logit = load(logits + j);
    const Vec small = decay(logit);
    store(hn::Add(load(zeros + j), sigmoid(hn::Neg(logit), small)), zeros + j);
    store(hn::Add(load(ones + j), sigmoid(logit, small)), ones + j);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(run_perceptron_simd);
HWY_EXPORT(score_perceptron_simd);
HWY_EXPORT(add_class_probabilities_simd);

void run_perceptron(const Perceptron& network, MatrixView points, double* units, double* logits) {
  HWY_DYNAMIC_DISPATCH(run_perceptron_simd)(network, points, units, logits);
}

double score_perceptron(const Perceptron& network, MatrixView points, const double* signs,
                        double* units, double* logits, double* gradient) {
  return HWY_DYNAMIC_DISPATCH(score_perceptron_simd)(network, points, signs, units, logits,
                                                     gradient);
}

void add_class_probabilities(const double* logits, Index count, double* zeros, double* ones) {
  HWY_DYNAMIC_DISPATCH(add_class_probabilities_simd)(logits, count, zeros, ones);
}

}  // namespace posterity
#endif
