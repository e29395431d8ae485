#include "kernels/neighbours.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/neighbours.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each lane serves one row. A candidate's key is its distance with its row number in the low bits;
// positive floats order as integers do, so a chain of min and max keeps the best without branching.
std::vector<Neighbour> nearest_neighbours_simd(MatrixView points, float unknown_gap) {
  static_assert(neighbour_count == 8);
  constexpr std::int32_t row_bits = max_neighbour_rows - 1;
  constexpr std::int32_t none = 0x7f000000;
  const hn::CappedTag<float, 16> f;
  const hn::RebindToSigned<decltype(f)> s;
  const auto lanes = static_cast<Index>(hn::Lanes(f));
  const Index count = points.rows();
  const Index dims = points.cols();
  const Index stride = count + lanes;

  std::vector<float> columns(dims * stride);
  bool gaps = false;
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < dims; ++j) {
      columns[j * stride + i] = static_cast<float>(points(i, j));
      gaps = gaps || std::isnan(points(i, j));
    }
  }

  std::vector<Neighbour> neighbours(count * neighbour_count);
  std::vector<std::int32_t> keys(neighbour_count * lanes);
  for (Index at = 0; at < count; at += lanes) {
    const auto rows = hn::Iota(s, static_cast<std::int32_t>(at));
    const auto start = hn::Or(hn::Set(s, none), hn::And(rows, hn::Set(s, row_bits)));
    auto k0 = start, k1 = start, k2 = start, k3 = start;  // NOLINT(*-isolate-declaration)
    auto k4 = start, k5 = start, k6 = start, k7 = start;  // NOLINT(*-isolate-declaration)
    for (std::int32_t other = 0; other < count; ++other) {
      auto distance = hn::Zero(f);
      for (Index j = 0; j < dims; ++j) {
        const float* column = &columns[j * stride];
        const auto gap = hn::Sub(hn::LoadU(f, column + at), hn::Set(f, column[other]));
        auto square = hn::Mul(gap, gap);
        if (gaps) square = hn::IfThenElse(hn::Eq(gap, gap), square, hn::Set(f, unknown_gap));
        distance = hn::Add(distance, square);
      }
      const auto index = hn::Set(s, other);
      auto key = hn::Or(hn::AndNot(hn::Set(s, row_bits), hn::BitCast(s, distance)), index);
      key = hn::IfThenElse(hn::Eq(rows, index), start, key);
      const auto sift = [&key](auto& kept) HWY_ATTR {
        const auto less = hn::Min(kept, key);
        key = hn::Max(kept, key);
        kept = less;
      };
      sift(k0), sift(k1), sift(k2), sift(k3), sift(k4), sift(k5), sift(k6), sift(k7);
    }
    std::int32_t* next = keys.data();
    const auto save = [&](auto kept) HWY_ATTR {
      hn::StoreU(kept, s, next);
      next += lanes;
    };
    save(k0), save(k1), save(k2), save(k3), save(k4), save(k5), save(k6), save(k7);
    for (Index i = at; i < std::min(at + lanes, count); ++i) {
      for (int k = 0; k < neighbour_count; ++k) {
        const std::int32_t key = keys[k * lanes + i - at];
        neighbours[i * neighbour_count + k] = {key & row_bits,
                                               std::bit_cast<float>(key & ~row_bits)};
      }
    }
  }
  return neighbours;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(nearest_neighbours_simd);

std::vector<Neighbour> nearest_neighbours(MatrixView points, float unknown_gap) {
  return HWY_DYNAMIC_DISPATCH(nearest_neighbours_simd)(points, unknown_gap);
}

}  // namespace posterity
#endif
