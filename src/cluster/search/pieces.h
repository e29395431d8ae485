// A first division of many rows into compact pieces, at whatever scale and in whatever number.
#pragma once

#include <span>
#include <vector>

#include "mixture/normal_wishart.h"
#include "posterity/matrix.h"

namespace posterity {

/// Fewer rows than this are outliers, and no piece of their own.
inline constexpr double least_piece_size = 5;

/// The evidence takes each piece's volume from its rows, for nothing. This many nats pay for that.
inline constexpr double volume_price = 5;

/// Halves the given `rows` of `positions`, in their first `dims` columns, into small cells. Joins
/// those by Ward's method, and cuts that tree where Gaussians have the most evidence. Rows with a
/// missing cell are passed over.
[[nodiscard]] std::vector<Moments> compact_pieces(MatrixView positions, int dims,
                                                  std::span<const int> rows);

/// The mean of the variances in each dimension.
[[nodiscard]] double mean_variance(const Moments& moments, int dims);

}  // namespace posterity
