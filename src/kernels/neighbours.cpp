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

namespace {

using Singles = hn::CappedTag<float, 16>;
using Keys = hn::RebindToSigned<Singles>;

/// Candidates are measured, or passed over, so many at a time.
constexpr Index group_rows = 8;
constexpr std::int32_t row_bits = max_neighbour_rows - 1;

/// The points by columns, padded with the last, and the box around each group of them.
struct Groups {
  explicit Groups(MatrixView points)
      : dims(points.cols()),
        count((points.rows() + group_rows - 1) / group_rows),
        stride(points.rows() + 16),
        columns(dims * stride),
        boxes(2 * dims * count) {
    for (Index j = 0; j < dims; ++j) {
      float* column = &columns[j * stride];
      for (Index i = 0; i < stride; ++i) {
        column[i] = static_cast<float>(points(std::min(i, points.rows() - 1), j));
      }
      for (Index g = 0; g < count; ++g) {
        float low = HUGE_VALF;
        float high = -HUGE_VALF;
        bool open = false;
        for (Index i = g * group_rows; i < (g + 1) * group_rows; ++i) {
          low = std::min(low, column[i]);
          high = std::max(high, column[i]);
          open |= std::isnan(column[i]);
        }
        boxes[2 * (g * dims + j)] = open ? -HUGE_VALF : low;
        boxes[2 * (g * dims + j) + 1] = open ? HUGE_VALF : high;
        has_gaps |= open;
      }
    }
  }

  Index dims;
  Index count;
  Index stride;
  std::vector<float> columns;
  std::vector<float> boxes;  ///< Groups by dimensions by the two ends.
  bool has_gaps = false;
};

/// Positive floats order as their bits do, and the low ones are left for a row's number.
HWY_INLINE hn::Vec<Keys> key_of(hn::Vec<Singles> distance) {
  return hn::AndNot(hn::Set(Keys(), row_bits), hn::BitCast(Keys(), distance));
}

/// No row of the group has a smaller key for the rows from `at`, whatever the rounding.
HWY_INLINE hn::Vec<Keys> least_key(const Groups& groups, Index at, Index group) {
  const Singles f;
  const float* box = groups.boxes.data() + 2 * group * groups.dims;
  auto sum = hn::Zero(f);
  for (Index j = 0; j < groups.dims; ++j, box += 2) {
    const auto x = hn::LoadU(f, &groups.columns[j * groups.stride + at]);
    auto gap = hn::Max(hn::Sub(hn::Set(f, box[0]), x), hn::Sub(x, hn::Set(f, box[1])));
    gap = hn::IfThenElseZero(hn::Gt(gap, hn::Zero(f)), gap);
    sum = hn::MulAdd(gap, gap, sum);
  }
  return key_of(hn::Mul(sum, hn::Set(f, 0.9999F)));
}

/// Writes the squared distances from the rows from `at` to each row of the group.
HWY_INLINE void measure_group(const Groups& groups, Index at, Index group, float unknown_gap,
                              hn::Vec<Singles>* distances) {
  const Singles f;
  for (Index c = 0; c < group_rows; ++c) distances[c] = hn::Zero(f);
  for (Index j = 0; j < groups.dims; ++j) {
    const float* column = &groups.columns[j * groups.stride];
    const auto x = hn::LoadU(f, column + at);
#pragma GCC unroll 8
    for (Index c = 0; c < group_rows; ++c) {
      const auto gap = hn::Sub(x, hn::Set(f, column[group * group_rows + c]));
      auto square = hn::Mul(gap, gap);
      if (groups.has_gaps)
        square = hn::IfThenElse(hn::Eq(gap, gap), square, hn::Set(f, unknown_gap));
      distances[c] = hn::Add(distances[c], square);
    }
  }
}

}  // namespace

// Each lane serves one row, and a chain of min and max keeps its best keys without branching.
// Groups are visited from the rows' own outwards, so that most are too far by the time they come.
std::vector<Neighbour> nearest_neighbours_simd(MatrixView points, float unknown_gap) {
  constexpr std::int32_t none = 0x7f000000;
  const Keys s;
  const auto lanes = static_cast<Index>(hn::Lanes(s));
  const Index count = points.rows();
  if (count == 0) return {};
  const Groups groups(points);
  std::vector<Neighbour> neighbours(count * neighbour_count);
  std::vector<std::int32_t> keys(neighbour_count * lanes);
  for (Index at = 0; at < count; at += lanes) {
    const auto rows = hn::Iota(s, static_cast<std::int32_t>(at));
    const auto start = hn::Or(hn::Set(s, none), hn::And(rows, hn::Set(s, row_bits)));
    hn::Vec<Keys> kept[neighbour_count];  // NOLINT(*-avoid-c-arrays)
    for (auto& key : kept) key = start;
    const auto can_enter = [&](hn::Vec<Keys> key) HWY_ATTR {
      return !hn::AllFalse(s, hn::Lt(key, kept[neighbour_count - 1]));
    };
    for (Index step = 0; step < groups.count; ++step) {
      Index group = at / group_rows + (step % 2 == 1 ? (step + 1) / 2 : -step / 2);
      group += group < 0 ? groups.count : group >= groups.count ? -groups.count : 0;
      if (!can_enter(least_key(groups, at, group))) continue;
      hn::Vec<Singles> distances[group_rows];  // NOLINT(*-avoid-c-arrays)
      measure_group(groups, at, group, unknown_gap, distances);
      auto least = distances[0];
      for (const auto& distance : distances) least = hn::Min(least, distance);
      if (!can_enter(key_of(least))) continue;
      for (Index c = 0; c < std::min(group_rows, count - group * group_rows); ++c) {
        const auto other = hn::Set(s, static_cast<std::int32_t>(group * group_rows + c));
        auto key = hn::IfThenElse(hn::Eq(rows, other), start, hn::Or(key_of(distances[c]), other));
#pragma GCC unroll 8
        for (auto& best : kept) {
          const auto less = hn::Min(best, key);
          key = hn::Max(best, key);
          best = less;
        }
      }
    }
    for (int k = 0; k < neighbour_count; ++k) hn::StoreU(kept[k], s, &keys[k * lanes]);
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
