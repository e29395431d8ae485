// What the two files of `KernelFit` share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "posterity/matrix.h"

namespace posterity::kernel_parts {

/// Positions among the parameters.
enum : std::uint8_t { smooth_at, rough_at, additive_at, noise_at, relevances_at };

/// Single precision needs at least this share of a row's prior variance to be noise.
inline constexpr float least_jitter = 2e-5F;

inline std::vector<int> first_rows(Index count) {
  std::vector<int> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

/// Puts the `count` rows of lowest key first, in a way that no standard library can vary.
inline void put_lowest_first(std::vector<int>& rows, const float* keys, Index count) {
  std::vector<std::pair<float, int>> keyed(rows.size());
  for (Index i = 0; i < std::ssize(rows); ++i) keyed[i] = {keys[i], rows[i]};
  std::ranges::nth_element(keyed, keyed.begin() + count);
  for (Index i = 0; i < std::ssize(rows); ++i) rows[i] = keyed[i].second;
  std::sort(rows.begin(), rows.begin() + count);
}

}  // namespace posterity::kernel_parts
