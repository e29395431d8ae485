#pragma once

#include <vector>

#include "posterity/matrix.h"

namespace posterity {

inline constexpr int neighbour_count = 8;
inline constexpr Index max_neighbour_rows = 2048;

struct Neighbour {
  int row = 0;
  float squared_distance = 0;  ///< Rounded down to 12 bits; the lower row wins a tie.
};

/// The `neighbour_count` nearest other rows of each row, nearest first. The search is exact, and
/// quickest where close rows lie together.
/// A dimension in which either row is NaN adds `unknown_gap` to their squared distance. Where rows
/// run out, a row is its own neighbour at a huge distance. Takes up to `max_neighbour_rows` rows.
[[nodiscard]] std::vector<Neighbour> nearest_neighbours(MatrixView points, float unknown_gap);

}  // namespace posterity
