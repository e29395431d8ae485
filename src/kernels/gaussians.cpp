#include "kernels/gaussians.h"

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gaussians.cpp"
#include <hwy/foreach_target.h>
// Highway's other headers must follow that one.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Loops take two vectors of rows at a time, which hides the latency of a multiply-add.
using Doubles = hn::CappedTag<double, ColumnBlock::padding / 2>;

double lane_sum(hn::Vec<Doubles> values) { return hn::GetLane(hn::SumOfLanes(Doubles(), values)); }

void score_rows(const ColumnBlock& block, MatrixView whitener, const double* mean, double constant,
                double* white_mean, double* scores) {
  const Doubles d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index stride = block.stride();
  const Index columns = block.columns;
  const double* const cells = block.cells;
  for (Index a = 0; a < columns; ++a) {
    white_mean[a] = 0;
    for (Index b = 0; b <= a; ++b) white_mean[a] += whitener(a, b) * mean[b];
  }
  for (Index i = 0; i < stride; i += 2 * lanes) {
    auto squares0 = hn::Zero(d);
    auto squares1 = hn::Zero(d);
    for (Index a = 0; a < columns; ++a) {
      auto white0 = hn::Set(d, -white_mean[a]);
      auto white1 = white0;
      for (Index b = 0; b <= a; ++b) {
        const auto factor = hn::Set(d, whitener(a, b));
        white0 = hn::MulAdd(factor, hn::LoadU(d, cells + b * stride + i), white0);
        white1 = hn::MulAdd(factor, hn::LoadU(d, cells + b * stride + i + lanes), white1);
      }
      squares0 = hn::MulAdd(white0, white0, squares0);
      squares1 = hn::MulAdd(white1, white1, squares1);
    }
    const auto half = hn::Set(d, 0.5);
    hn::StoreU(hn::NegMulAdd(half, squares0, hn::Set(d, constant)), d, scores + i);
    hn::StoreU(hn::NegMulAdd(half, squares1, hn::Set(d, constant)), d, scores + i + lanes);
  }
}

SoftmaxTotals normalize_rows(const ColumnBlock& block, Index count, double* scores) {
  const Doubles d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index stride = block.stride();
  auto log_evidence = hn::Zero(d);
  auto entropy = hn::Zero(d);
  for (Index i = 0; i < stride; i += lanes) {
    double* const first = scores + i;
    auto top = hn::LoadU(d, first);
    for (Index c = 1; c < count; ++c) top = hn::Max(top, hn::LoadU(d, first + c * stride));
    auto total = hn::Zero(d);
    auto weighted_gap = hn::Zero(d);
    for (Index c = 0; c < count; ++c) {
      const auto gap = hn::Max(hn::Sub(hn::LoadU(d, first + c * stride), top), hn::Set(d, -600));
      const auto weight = hn::Exp(d, gap);
      total = hn::Add(total, weight);
      weighted_gap = hn::MulAdd(weight, gap, weighted_gap);
      hn::StoreU(weight, d, first + c * stride);
    }
    const auto is_row = hn::FirstN(d, static_cast<size_t>(HWY_MAX(block.rows - i, 0)));
    const auto scale = hn::IfThenElseZero(is_row, hn::Div(hn::Set(d, 1), total));
    for (Index c = 0; c < count; ++c) {
      hn::StoreU(hn::Mul(hn::LoadU(d, first + c * stride), scale), d, first + c * stride);
    }
    const auto log_total = hn::IfThenElseZero(is_row, hn::Log(d, total));
    log_evidence = hn::Add(log_evidence, hn::Add(log_total, hn::IfThenElseZero(is_row, top)));
    entropy = hn::Add(entropy, hn::NegMulAdd(weighted_gap, scale, log_total));
  }
  return {lane_sum(log_evidence), lane_sum(entropy)};
}

HWY_INLINE double dot(const double* x, const double* y, Index size) {
  const Doubles d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  auto sum0 = hn::Zero(d);
  auto sum1 = hn::Zero(d);
  for (Index i = 0; i < size; i += 2 * lanes) {
    sum0 = hn::MulAdd(hn::LoadU(d, x + i), hn::LoadU(d, y + i), sum0);
    sum1 = hn::MulAdd(hn::LoadU(d, x + i + lanes), hn::LoadU(d, y + i + lanes), sum1);
  }
  return lane_sum(hn::Add(sum0, sum1));
}

void sum_products(const ColumnBlock& block, const double* weights, const double* centre,
                  double* scratch, Matrix& sums) {
  const Doubles d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index stride = block.stride();
  double* const weighted = scratch;
  double* const gaps = scratch + stride;
  auto total = hn::Zero(d);
  for (Index i = 0; i < stride; i += lanes) total = hn::Add(total, hn::LoadU(d, weights + i));
  sums(0, 0) += lane_sum(total);
  for (Index a = 0; a < block.columns; ++a) {
    const double* const column = block.cells + a * stride;
    const auto middle = hn::Set(d, centre[a]);
    total = hn::Zero(d);
    for (Index i = 0; i < stride; i += lanes) {
      const auto gap = hn::Sub(hn::LoadU(d, column + i), middle);
      const auto product = hn::Mul(gap, hn::LoadU(d, weights + i));
      hn::StoreU(gap, d, gaps + a * stride + i);
      hn::StoreU(product, d, weighted + i);
      total = hn::Add(total, product);
    }
    sums(a + 1, 0) += lane_sum(total);
    for (Index b = 0; b <= a; ++b) sums(a + 1, b + 1) += dot(weighted, gaps + b * stride, stride);
  }
}

}  // namespace
}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(score_rows);
HWY_EXPORT(normalize_rows);
HWY_EXPORT(sum_products);

void gaussian_scores(const ColumnBlock& block, MatrixView whitener, const double* mean,
                     double constant, double* scratch, double* scores) {
  HWY_DYNAMIC_DISPATCH(score_rows)(block, whitener, mean, constant, scratch, scores);
}

SoftmaxTotals scores_to_probabilities(const ColumnBlock& block, Index count, double* scores) {
  return HWY_DYNAMIC_DISPATCH(normalize_rows)(block, count, scores);
}

void add_weighted_products(const ColumnBlock& block, const double* weights, const double* centre,
                           double* scratch, Matrix& sums) {
  HWY_DYNAMIC_DISPATCH(sum_products)(block, weights, centre, scratch, sums);
}

}  // namespace posterity
#endif
