#include "kernels/directions.h"

#include <array>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/directions.cpp"
#include <hwy/foreach_target.h>

#include "kernels/rough-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
using namespace rough;

void project_cloud_simd(const Cloud& cloud, const double* direction, double shift, float* along) {
  const Index stride = cloud.stride();
  for (Index at = 0; at < stride; at += lanes()) store(all(shift), along + at);
  for (int j = 0; j < cloud.dims(); ++j) {
    const float* values = cloud[j].data();
    const Vec factor = all(direction[j]);
    for (Index at = 0; at < stride; at += lanes()) {
      store(hn::MulAdd(factor, load(values + at), load(along + at)), along + at);
    }
  }
}

void pursuit_step_simd(const Cloud& white, const float* weights, bool skew, double reach,
                       float* scratch, double* direction) {
  const Index stride = white.stride();
  project_cloud_simd(white, direction, 0, scratch);
  Vec squares = all(0);
  for (Index at = 0; at < stride; at += lanes()) {
    const Vec t = hn::Min(hn::Max(load(scratch + at), all(-reach)), all(reach));
    const Vec square = hn::Mul(load(weights + at), hn::Mul(t, t));
    squares = hn::Add(squares, hn::IfThenElseZero(hn::Lt(hn::Abs(t), all(reach)), square));
    store(skew ? square : hn::Mul(square, t), scratch + at);
  }
  const double gradient = skew ? 0 : 3 * total(squares);
  for (int j = 0; j < white.dims(); ++j) {
    const float* values = white[j].data();
    Vec sum = all(0);
    for (Index at = 0; at < stride; at += lanes()) {
      sum = hn::MulAdd(load(scratch + at), load(values + at), sum);
    }
    direction[j] = total(sum) - gradient * direction[j];
  }
}

LineSums sum_below_simd(std::span<const float> along, const float* weights, double edge) {
  Vec size = all(0);
  Vec first = all(0);
  Vec second = all(0);
  for (Index at = 0; at < std::ssize(along); at += lanes()) {
    const Vec x = load(&along[at]);
    const Vec weight = hn::IfThenElseZero(hn::Lt(x, all(edge)), load(weights + at));
    const Vec product = hn::Mul(weight, x);
    size = hn::Add(size, weight);
    first = hn::Add(first, product);
    second = hn::MulAdd(product, x, second);
  }
  return {total(size), total(first), total(second)};
}

std::array<double, 8> count_near_points_simd(std::span<const float> along) {
  Vec sums[8];  // NOLINT(*-avoid-c-arrays)
  for (Vec& sum : sums) sum = all(0);
  for (Index at = 0; at < std::ssize(along); at += lanes()) {
    Vec x = load(&along[at]);
    const auto inside = hn::And(hn::Gt(x, all(0)), hn::Lt(x, all(8)));
    sums[0] = hn::Add(sums[0], hn::IfThenElseZero(inside, all(1)));
    x = hn::IfThenElseZero(inside, x);
    for (int k = 1; k < 8; ++k) {
      sums[k] = hn::Add(sums[k], hn::Max(hn::Sub(all(1), hn::Abs(hn::Sub(x, all(k)))), all(0)));
    }
  }
  std::array<double, 8> counts{};
  for (int k = 0; k < 8; ++k) counts[k] = total(sums[k]);
  return counts;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(project_cloud_simd);
HWY_EXPORT(pursuit_step_simd);
HWY_EXPORT(sum_below_simd);
HWY_EXPORT(count_near_points_simd);

void project_cloud(const Cloud& cloud, const double* direction, double shift, float* along) {
  HWY_DYNAMIC_DISPATCH(project_cloud_simd)(cloud, direction, shift, along);
}

void pursuit_step(const Cloud& white, const float* weights, bool skew, double reach, float* scratch,
                  double* direction) {
  HWY_DYNAMIC_DISPATCH(pursuit_step_simd)(white, weights, skew, reach, scratch, direction);
}

LineSums sum_below(std::span<const float> along, const float* weights, double edge) {
  return HWY_DYNAMIC_DISPATCH(sum_below_simd)(along, weights, edge);
}

std::array<double, 8> count_near_points(std::span<const float> along) {
  return HWY_DYNAMIC_DISPATCH(count_near_points_simd)(along);
}

}  // namespace posterity
#endif
