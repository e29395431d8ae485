#include "mixture/space.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/packed.h"

namespace posterity {
namespace {

bool has_gap(std::span<const double> row) {
  return std::ranges::any_of(row, [](double x) { return std::isnan(x); });
}

void embed_directly(std::span<const double> row, Index at, Rows& rows) {
  for (int j = 0; j < rows.dims; ++j) {
    if (std::isnan(row[j])) {
      rows.noise[j * rows.noisy() + at - rows.exact] = missing_variance;
      --rows.seen[at - rows.exact];
    } else {
      rows.values[j * rows.stride() + at] = row[j];
    }
  }
}

/// The positions of rows without gaps. Each sum runs over the columns in order, as it does for a
/// row with gaps, so a row's position does not depend on the rows beside it.
void project_complete(const Projection& projection, MatrixView shaped, Rows& rows) {
  constexpr int group = 6;  // Sums that stay in registers, and go side by side.
  std::vector<std::array<double, group>> loadings(shaped.cols());
  for (int first = 0; first < rows.dims && shaped.rows() > 0; first += group) {
    const int count = std::min(group, rows.dims - first);
    for (int k = 0; k < count; ++k) {
      for (Index j = 0; j < shaped.cols(); ++j) loadings[j][k] = projection.basis(first + k, j);
    }
    for (Index i = 0; i < shaped.rows(); ++i) {
      std::array<double, group> position{};
      for (Index j = 0; j < shaped.cols(); ++j) {
        const double offset = shaped(i, j) - projection.mean[j];
        for (int k = 0; k < group; ++k) position[k] += loadings[j][k] * offset;
      }
      for (int k = 0; k < count; ++k) rows.values[(first + k) * rows.stride() + i] = position[k];
    }
  }
}

/// With U the basis's observed columns and A = U U', the least-squares position A^-1 U z is the
/// true one plus noise of covariance residual_variance (A^-1 - I), which is zero for a complete
/// row.
void embed_projected(const Projection& projection, std::span<const double> row, Index at,
                     Rows& rows, std::vector<double>& scratch) {
  const int dims = rows.dims;
  const int size = packed_size(dims);
  scratch.assign(2 * dims + 2 * size, 0);
  double* position = scratch.data();
  double* loading = position + dims;
  double* gram = loading + dims;
  double* root = gram + size;
  const bool gaps = has_gap(row);
  int observed = 0;
  for (Index j = 0; j < std::ssize(row); ++j) {
    if (std::isnan(row[j])) continue;
    ++observed;
    for (int k = 0; k < dims; ++k) {
      loading[k] = projection.basis(k, j);
      position[k] += loading[k] * (row[j] - projection.mean[j]);
    }
    if (gaps) add_outer(gram, dims, loading, 1);
  }
  if (gaps) {
    for (int k = 0; k < dims; ++k) gram[packed(k, k)] += 1e-7;
    cholesky(gram, dims, root);
    solve(root, dims, position);
    invert(root, dims, gram);
    for (int k = 0; k < dims; ++k) gram[packed(k, k)] -= 1 - 2e-7;
    for (int entry = 0; entry < size; ++entry) {
      rows.noise[entry * rows.noisy() + at - rows.exact] =
          projection.residual_variance * gram[entry];
    }
    rows.seen[at - rows.exact] = std::min(observed, dims);
  }
  for (int k = 0; k < dims; ++k) rows.values[k * rows.stride() + at] = position[k];
}

}  // namespace

Matrix standardise(const Space& space, MatrixView points, std::span<const Index> rows) {
  Matrix standard(std::ssize(rows), std::ssize(space.columns));
  // A column at a time keeps its map in registers, and so many rows stay in the first cache.
  constexpr Index tile_rows = 64;
  for (Index top = 0; top < standard.rows(); top += tile_rows) {
    const Index end = std::min(top + tile_rows, standard.rows());
    for (Index j = 0; j < standard.cols(); ++j) {
      const ColumnMap map = space.columns[j];
      for (Index i = top; i < end; ++i) {
        double cell = points(rows[i], map.source);
        if (map.level && !std::isnan(cell)) cell = cell == *map.level ? 1 : 0;
        const double value = (cell - map.centre) / map.scale;
        constexpr double shift = 0x1.8p26;  // Sums near this are multiples of 2^-26.
        standard(i, j) = (std::clamp(value, -1e7, 1e7) + shift) - shift;
      }
    }
  }
  return standard;
}

void apply_warp(const Warp& warp, std::vector<double>& values) {
  const Index count = std::ssize(values);
  values.resize(padded(count));
  for (double& value : values) value = (value - warp.centre) * (1 / warp.width);
  asinh_in_place(values);
  values.resize(count);
  const double offset = warp(0);
  for (double& value : values) value = warp.width * (value - offset);
}

void shape_columns(const Space& space, Matrix& standard) {
  std::vector<double> column(standard.rows());
  for (Index j = 0; j < standard.cols(); ++j) {
    for (Index i = 0; i < standard.rows(); ++i) column[i] = standard(i, j);
    if (space.columns[j].warp) apply_warp(*space.columns[j].warp, column);
    for (Index i = 0; i < standard.rows(); ++i)
      standard(i, j) = space.columns[j].weight * column[i];
  }
}

Index complete_rows_first(const Space& space, MatrixView points, std::span<Index> rows) {
  const auto incomplete = std::ranges::stable_partition(rows, [&](Index row) {
    return std::ranges::none_of(
        space.columns, [&](const ColumnMap& map) { return std::isnan(points(row, map.source)); });
  });
  return incomplete.begin() - rows.begin();
}

Rows embed(const Space& space, MatrixView shaped) {
  Rows rows{.dims = space.dims(), .count = shaped.rows(), .diagonal_noise = !space.projection};
  Index complete = 0;
  while (complete < rows.count && !has_gap(shaped.row(complete))) ++complete;
  rows.exact = complete == rows.count ? rows.stride() : complete / row_block * row_block;
  rows.values.resize(rows.dims * rows.stride());
  rows.noise.resize((rows.diagonal_noise ? rows.dims : packed_size(rows.dims)) * rows.noisy());
  rows.seen.assign(rows.noisy(), rows.dims);
  std::vector<double> scratch;
  if (space.projection) {
    project_complete(*space.projection, {shaped.data(), complete, shaped.cols()}, rows);
  }
  for (int j = 0; !space.projection && j < rows.dims; ++j) {
    double* column = &rows.values[j * rows.stride()];
    for (Index i = 0; i < complete; ++i) column[i] = shaped(i, j);
  }
  for (Index i = complete; i < rows.count; ++i) {
    if (space.projection) {
      embed_projected(*space.projection, shaped.row(i), i, rows, scratch);
    } else {
      embed_directly(shaped.row(i), i, rows);
    }
  }
  return rows;
}

std::vector<double> largest_misses(const Projection& projection, MatrixView shaped,
                                   const Rows& rows) {
  std::vector<double> misses(rows.count);
  std::vector<double> gaps(shaped.cols());
  for (Index i = 0; i < rows.count; ++i) {
    for (Index j = 0; j < shaped.cols(); ++j) gaps[j] = shaped(i, j) - projection.mean[j];
    for (int k = 0; k < rows.dims; ++k) {
      const double position = rows.values[k * rows.stride() + i];
      for (Index j = 0; j < shaped.cols(); ++j) gaps[j] -= position * projection.basis(k, j);
    }
    for (const double gap : gaps) misses[i] = std::abs(gap) > misses[i] ? std::abs(gap) : misses[i];
  }
  return misses;
}

}  // namespace posterity
