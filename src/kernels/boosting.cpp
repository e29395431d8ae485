#include "kernels/boosting.h"

#include <algorithm>
#include <array>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/boosting.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

static_assert(Histogram::column_block == width_block);

using Bytes = hn::CappedTag<std::uint8_t, bin_block>;

/// Every fork is put to `vectors` vectors of rows, which costs less than one row's own way down.
template <int vectors>
HWY_INLINE void pass_forks(std::span<const TreeFork> forks, const std::uint8_t* bins, Index stride,
                           std::uint8_t* leaves) {
  const Bytes bytes;
  const auto step = static_cast<Index>(hn::Lanes(bytes));
  hn::Vec<Bytes> at[vectors];
  for (auto& leaf : at) leaf = hn::Zero(bytes);
  auto next = hn::Zero(bytes);
  for (const TreeFork& fork : forks) {
    next = hn::Add(next, hn::Set(bytes, 1));
    const auto least = hn::Set(bytes, fork.bin);
    const auto parent = hn::Set(bytes, fork.leaf);
    for (int v = 0; v < vectors; ++v) {
      const auto own = hn::LoadU(bytes, bins + fork.column * stride + v * step);
      const auto stays = hn::Eq(hn::Min(own, least), own);
      at[v] = hn::IfThenElse(hn::AndNot(stays, hn::Eq(at[v], parent)), next, at[v]);
    }
  }
  for (int v = 0; v < vectors; ++v) hn::StoreU(at[v], bytes, leaves + v * step);
}

template <int width>
void count_at_width(std::span<const int> rows, const std::uint16_t* places, const float* moments,
                    Index columns, float* sums) {
  const hn::CappedTag<float, width> tag;
  for (const Index row : rows) {
    const std::uint16_t* own = places + row * columns;
    for (Index k = 0; k < width; k += static_cast<Index>(hn::Lanes(tag))) {
      const auto added = hn::LoadU(tag, moments + row * width + k);
#pragma GCC unroll 4
      for (Index j = 0; j < columns; ++j) {
        float* sum = sums + Index{own[j]} * width + k;
        hn::StoreU(hn::Add(hn::LoadU(tag, sum), added), tag, sum);
      }
    }
  }
}

template <int width>
HWY_INLINE void add_bin(const float* from, Vec (&sums)[width]) {
  Vec own[width];
  if constexpr (width == 2) {
    hn::LoadInterleaved2(Tag(), from, own[0], own[1]);
  } else {
    hn::LoadInterleaved4(Tag(), from, own[0], own[1], own[2], own[3]);
  }
  for (int k = 0; k < width; ++k) sums[k] = hn::Add(sums[k], own[k]);
}

// A column in each lane. The padding has no curvature below any cut, and so never wins.
template <int width>
BinCut best_cut_at_width(const Histogram& histogram, float penalty, float least_curvature) {
  constexpr int last = width - 1;
  const Index stride = histogram.stride() * width;
  std::array<float, width> whole{};
  for (Index bin = 0; bin < histogram.bins; ++bin) {
    for (int k = 0; k < width; ++k) whole[k] += histogram.sums[bin * stride + k];
  }
  float to_beat = 0;
  for (int k = 0; k < last; ++k) to_beat += whole[k] * whole[k] / (whole[last] + penalty);
  BinCut best;
  for (Index first = 0; first < histogram.columns; first += lanes()) {
    Vec below[width];
    for (Vec& sum : below) sum = all(0);
    Vec gains = all(0);
    Vec bins = all(0);
    for (Index bin = 0; bin + 1 < histogram.bins; ++bin) {
      add_bin(histogram.sums + bin * stride + first * width, below);
      Vec low = all(0);
      Vec high = all(0);
      for (int k = 0; k < last; ++k) {
        const Vec rest = hn::Sub(all(whole[k]), below[k]);
        low = hn::MulAdd(below[k], below[k], low);
        high = hn::MulAdd(rest, rest, high);
      }
      const Vec above = hn::Sub(all(whole[last]), below[last]);
      const Vec low_weight = hn::Add(below[last], all(penalty));
      const Vec high_weight = hn::Add(above, all(penalty));
      const Vec gain =
          hn::IfThenElseZero(hn::Ge(hn::Min(below[last], above), all(least_curvature)),
                             hn::Div(hn::MulAdd(low, high_weight, hn::Mul(high, low_weight)),
                                     hn::Mul(low_weight, high_weight)));
      bins = hn::IfThenElse(hn::Gt(gain, gains), all(static_cast<float>(bin)), bins);
      gains = hn::Max(gain, gains);
    }
    const Vec most = hn::MaxOfLanes(Tag(), gains);
    if (!(hn::GetLane(most) > to_beat)) continue;
    to_beat = hn::GetLane(most);
    std::array<float, width_block> found{};
    store(bins, found.data());
    const Index lane = hn::FindFirstTrue(Tag(), hn::Eq(gains, most));
    best = {static_cast<int>(first + lane), static_cast<int>(found[lane])};
  }
  return best;
}

}  // namespace

void count_below_simd(std::span<const float> cuts, std::span<const float> cells,
                      std::uint8_t* bins) {
  const hn::RebindToSigned<Tag> whole;
  const hn::Rebind<std::uint8_t, Tag> bytes;
  for (Index i = 0; i < std::ssize(cells); i += lanes()) {
    const Vec own = load(&cells[i]);
    auto count = hn::Zero(whole);
#pragma GCC unroll 4
    for (const float cut : cuts) {
      count = hn::Sub(count, hn::BitCast(whole, hn::VecFromMask(Tag(), hn::Lt(all(cut), own))));
    }
    hn::StoreU(hn::DemoteTo(bytes, count), bytes, bins + i);
  }
}

void find_leaves_simd(std::span<const TreeFork> forks, const std::uint8_t* bins,
                      std::span<std::uint8_t> leaves) {
  constexpr int many = 8;
  const auto step = static_cast<Index>(hn::Lanes(Bytes()));
  const Index rows = std::ssize(leaves);
  Index row = 0;
  for (; row + many * step <= rows; row += many * step)
    pass_forks<many>(forks, bins + row, rows, &leaves[row]);
  for (; row + 2 * step <= rows; row += 2 * step)
    pass_forks<2>(forks, bins + row, rows, &leaves[row]);
  for (; row < rows; row += step) pass_forks<1>(forks, bins + row, rows, &leaves[row]);
}

void count_moments_simd(std::span<const int> rows, const std::uint16_t* places,
                        const float* moments, const Histogram& histogram) {
  std::fill_n(histogram.sums, histogram.size(), 0.0F);
  const auto count = histogram.moments == 2 ? count_at_width<2> : count_at_width<4>;
  count(rows, places, moments, histogram.columns, histogram.sums);
}

void take_away_simd(const float* part, const Histogram& whole) {
  float* sums = whole.sums;
  for (Index at = 0, end = whole.size(); at < end; at += lanes())
    store(hn::Sub(load(sums + at), load(part + at)), sums + at);
}

BinCut best_cut_simd(const Histogram& histogram, float penalty, float least_curvature) {
  const auto search = histogram.moments == 2 ? best_cut_at_width<2> : best_cut_at_width<4>;
  return search(histogram, penalty, least_curvature);
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(count_below_simd);
HWY_EXPORT(find_leaves_simd);
HWY_EXPORT(count_moments_simd);
HWY_EXPORT(take_away_simd);
HWY_EXPORT(best_cut_simd);

void count_below(std::span<const float> cuts, std::span<const float> cells, std::uint8_t* bins) {
  HWY_DYNAMIC_DISPATCH(count_below_simd)(cuts, cells, bins);
}

void find_leaves(std::span<const TreeFork> forks, const std::uint8_t* bins,
                 std::span<std::uint8_t> leaves) {
  HWY_DYNAMIC_DISPATCH(find_leaves_simd)(forks, bins, leaves);
}

void count_moments(std::span<const int> rows, const std::uint16_t* places, const float* moments,
                   const Histogram& histogram) {
  HWY_DYNAMIC_DISPATCH(count_moments_simd)(rows, places, moments, histogram);
}

void take_away(const float* part, const Histogram& whole) {
  HWY_DYNAMIC_DISPATCH(take_away_simd)(part, whole);
}

BinCut best_cut(const Histogram& histogram, float penalty, float least_curvature) {
  return HWY_DYNAMIC_DISPATCH(best_cut_simd)(histogram, penalty, least_curvature);
}

}  // namespace posterity
#endif
