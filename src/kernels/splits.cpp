#include "kernels/splits.h"

#include <array>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/splits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// With r of the n rows on the right, where their targets sum to s out of a total t, the squared
// error falls by n (s - t r / n)^2 / (r (n - r)).
Split best_split_simd(const SplitSearch& search) {
  const hn::CappedTag<float, Panel::block> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index stride = search.cells->stride();
  const auto count = static_cast<float>(search.rows.size());
  const auto one = hn::Set(d, 1);

  Split best;
  float best_gain = 0;
  for (Index at = 0; at < search.cells->cols(); at += lanes) {
    const float* cells = (*search.cells)[0] + at;
    auto low = hn::LoadU(d, cells + search.rows[0] * stride);
    auto high = low;
    for (const Index row : search.rows) {
      low = hn::Min(low, hn::LoadU(d, cells + row * stride));
      high = hn::Max(high, hn::LoadU(d, cells + row * stride));
    }
    const auto cuts = hn::MulAdd(hn::Sub(high, low), hn::LoadU(d, search.positions + at), low);

    auto right = hn::Zero(d);
    auto gain = hn::Set(d, 1e-12F);  // So that a cut which gains nothing still beats none.
    const auto add_gain = [&](auto sum, float total) HWY_ATTR {
      const auto excess = hn::NegMulAdd(right, hn::Set(d, total / count), sum);
      gain = hn::MulAdd(excess, excess, gain);
    };
    if (search.num_classes <= 2) {
      auto sum = hn::Zero(d);
      float total = 0;
      for (const Index row : search.rows) {
        const auto above =
            hn::IfThenElseZero(hn::Gt(hn::LoadU(d, cells + row * stride), cuts), one);
        right = hn::Add(right, above);
        sum = hn::MulAdd(above, hn::Set(d, search.targets[row]), sum);
        total += search.targets[row];
      }
      add_gain(sum, total);
    } else {
      std::array<float, max_split_classes * Panel::block> sums;
      std::array<int, max_split_classes> totals{};
      for (int c = 0; c < search.num_classes; ++c) hn::StoreU(right, d, &sums[c * lanes]);
      for (const Index row : search.rows) {
        const auto above =
            hn::IfThenElseZero(hn::Gt(hn::LoadU(d, cells + row * stride), cuts), one);
        const auto c = static_cast<int>(search.targets[row]);
        right = hn::Add(right, above);
        hn::StoreU(hn::Add(hn::LoadU(d, &sums[c * lanes]), above), d, &sums[c * lanes]);
        ++totals[c];
      }
      for (int c = 0; c < search.num_classes; ++c) {
        add_gain(hn::LoadU(d, &sums[c * lanes]), static_cast<float>(totals[c]));
      }
    }
    const auto balance = hn::Mul(right, hn::Sub(hn::Set(d, count), right));
    gain = hn::Div(hn::Mul(gain, hn::LoadU(d, search.favours + at)), hn::Max(balance, one));
    gain = hn::IfThenElseZero(hn::Gt(balance, hn::Zero(d)), gain);
    const auto most = hn::MaxOfLanes(d, gain);
    if (hn::GetLane(most) > best_gain) {
      best_gain = hn::GetLane(most);
      const auto lane = static_cast<Index>(hn::FindFirstTrue(d, hn::Eq(gain, most)));
      std::array<float, Panel::block> thresholds;
      hn::StoreU(cuts, d, thresholds.data());
      best = {static_cast<int>(at + lane), thresholds[lane]};
    }
  }
  return best;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(best_split_simd);

Split best_split(const SplitSearch& search) {
  return HWY_DYNAMIC_DISPATCH(best_split_simd)(search);
}

}  // namespace posterity
#endif
