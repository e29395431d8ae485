#include "kernels/splits.h"

#include <array>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/splits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

struct Contest {
  Split best;
  float gain = 0;
};

/// Lets the columns from `first` on compete, several vectors of them in each pass over the rows.
/// With r of the n rows on the right, where their targets sum to s out of a total t, the squared
/// error falls by n (s - t r / n)^2 / (r (n - r)).
template <int vectors>
HWY_INLINE void compete(const SplitSearch& search, Index first, Contest& contest) {
  const Index stride = search.cells->stride();
  const float* cells = (*search.cells)[0] + first;
  const auto cell = [&](Index row, int v)
                        HWY_ATTR { return load(cells + row * stride + v * lanes()); };
  Vec low[vectors];
  Vec high[vectors];
  for (int v = 0; v < vectors; ++v) low[v] = high[v] = cell(search.rows[0], v);
  for (const Index row : search.rows) {
    for (int v = 0; v < vectors; ++v) {
      low[v] = hn::Min(low[v], cell(row, v));
      high[v] = hn::Max(high[v], cell(row, v));
    }
  }
  Vec cuts[vectors];
  Vec right[vectors];
  Vec gains[vectors];
  for (int v = 0; v < vectors; ++v) {
    const Vec position = load(search.positions + first + v * lanes());
    cuts[v] = hn::MulAdd(hn::Sub(high[v], low[v]), position, low[v]);
    right[v] = all(0);
    gains[v] = all(1e-12F);  // So that a cut which gains nothing still beats none.
  }
  const auto count_above = [&](Index row, int v) HWY_ATTR {
    const Vec above = hn::IfThenElseZero(hn::Gt(cell(row, v), cuts[v]), all(1));
    right[v] = hn::Add(right[v], above);
    return above;
  };
  const auto count = static_cast<float>(search.rows.size());
  const auto add_gain = [&](int v, Vec sum, float whole) HWY_ATTR {
    const Vec excess = hn::NegMulAdd(right[v], all(whole / count), sum);
    gains[v] = hn::MulAdd(excess, excess, gains[v]);
  };
  if (search.num_classes <= 2) {
    Vec sums[vectors];
    for (Vec& sum : sums) sum = all(0);
    float whole = 0;
    for (const Index row : search.rows) {
      const float y = search.targets[row];
      for (int v = 0; v < vectors; ++v) sums[v] = hn::MulAdd(count_above(row, v), all(y), sums[v]);
      whole += y;
    }
    for (int v = 0; v < vectors; ++v) add_gain(v, sums[v], whole);
  } else {
    Vec sums[max_split_classes][vectors];
    std::array<int, max_split_classes> wholes{};
    for (int c = 0; c < search.num_classes; ++c) {
      for (Vec& sum : sums[c]) sum = all(0);
    }
    for (const Index row : search.rows) {
      const auto c = static_cast<int>(search.targets[row]);
      for (int v = 0; v < vectors; ++v) sums[c][v] = hn::Add(sums[c][v], count_above(row, v));
      ++wholes[c];
    }
    for (int c = 0; c < search.num_classes; ++c) {
      for (int v = 0; v < vectors; ++v) add_gain(v, sums[c][v], static_cast<float>(wholes[c]));
    }
  }
  Vec most = all(0);
  for (int v = 0; v < vectors; ++v) {
    const Vec balance = hn::Mul(right[v], hn::Sub(all(count), right[v]));
    const Vec favoured = hn::Mul(gains[v], load(search.favours + first + v * lanes()));
    gains[v] =
        hn::IfThenElseZero(hn::Gt(balance, all(0)), hn::Div(favoured, hn::Max(balance, all(1))));
    most = hn::Max(most, gains[v]);
  }
  most = hn::MaxOfLanes(Tag(), most);
  if (!(hn::GetLane(most) > contest.gain)) return;
  std::array<float, vectors * width_block> thresholds;
  Index winner = 0;
  for (int v = vectors - 1; v >= 0; --v) {
    store(cuts[v], &thresholds[v * lanes()]);
    const Index lane = hn::FindFirstTrue(Tag(), hn::Eq(gains[v], most));
    winner = lane < 0 ? winner : v * lanes() + lane;
  }
  contest = {{static_cast<int>(first + winner), thresholds[winner]}, hn::GetLane(most)};
}

}  // namespace

Split best_split_simd(const SplitSearch& search) {
  Contest contest;
  for (Index first = 0; first < search.cells->cols(); first += 4 * lanes()) {
    const Index left = search.cells->cols() - first;
    if (left > 3 * lanes()) {
      compete<4>(search, first, contest);
    } else if (left > 2 * lanes()) {
      compete<3>(search, first, contest);
    } else if (left > lanes()) {
      compete<2>(search, first, contest);
    } else {
      compete<1>(search, first, contest);
    }
  }
  return contest.best;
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
