#pragma once

#include <span>
#include <vector>

#include "posterity/matrix.h"
#include "posterity/random.h"

namespace posterity::engines {

/// The rows on which work that is quadratic in rows is done, ascending: all of them, or 2,000 at
/// random from a longer table.
[[nodiscard]] std::vector<Index> rows_for_pairs(Index rows, Random random);

/// The mean over `rows` of (b - a) / max(a, b), where a is the mean distance to the others of them
/// in the row's cluster, and b that to the nearest other cluster. A row that is alone scores 0.
/// NaN unless there are two clusters, and one with two rows. Labels run from 0.
[[nodiscard]] double silhouette(MatrixView points, std::span<const int> labels,
                                std::span<const Index> rows);

}  // namespace posterity::engines
