// The search for a node's split in an extremely randomised tree, with a column in each vector lane.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/panels.h"

namespace posterity {

inline constexpr int max_split_classes = 16;

struct SplitSearch {
  const Panel* cells = nullptr;  ///< Rows by columns, with zeros for padding.
  std::span<const std::uint16_t> rows;
  /// For each row of `cells`: a number, or else a class below `num_classes`.
  const float* targets = nullptr;
  int num_classes = 0;  ///< At most `max_split_classes`; 0 for numbers.
  /// For each column and its padding: where to cut it, as a share of its range in these rows,
  const float* positions = nullptr;
  /// and a factor on its gain.
  const float* favours = nullptr;
};

/// Rows whose cell is above the threshold go right.
struct Split {
  int column = -1;  ///< Negative if no cut parts the rows.
  float threshold = 0;
};

/// The cut that takes most from the squared error of the numbers or of the classes' indicators.
[[nodiscard]] Split best_split(const SplitSearch& search);

}  // namespace posterity
