#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

struct Keyed {
  std::uint64_t key = 0;
  Index item = 0;
};

/// A key that orders as the number does, with one key for both zeros. Not for NaN.
inline std::uint64_t order_key(double x) {
  const auto bits = std::bit_cast<std::uint64_t>(x + 0.0);
  return bits ^ ((0 - (bits >> 63U)) | std::uint64_t{1} << 63U);
}

inline double from_order_key(std::uint64_t key) {
  return std::bit_cast<double>(key ^ ((0 - (~key >> 63U)) | std::uint64_t{1} << 63U));
}

/// A stable sort in time linear in the number of items.
void sort_by_key(std::vector<Keyed>& items);
/// The same, but quicker where the keys are those of `order_key`.
void sort_by_number(std::vector<Keyed>& items);

/// The cells of a column that are not missing, by rising value, each with its row.
[[nodiscard]] std::vector<Keyed> sorted_column(MatrixView values, Index column);

}  // namespace posterity
