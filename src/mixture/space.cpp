#include "mixture/space.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/packed.h"
#include "kernels/space.h"

namespace posterity {
namespace {

bool has_gap(std::span<const double> cells) { return !all_within(cells, HUGE_VAL); }

std::span<double> cells_of(Matrix& values) {
  return {values.data(), static_cast<std::size_t>(values.rows() * values.cols())};
}

ColumnWarp column_warp(const std::optional<Warp>& warp, double weight) {
  if (!warp) return {.weight = weight};
  return {warp->centre, warp->width, (*warp)(0), weight};
}

double indicator(double cell, double level) { return cell == level ? 1 : 0; }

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

bool has_gap(MatrixView rows) { return has_gap(std::span(rows.data(), rows.rows() * rows.cols())); }

Matrix standardise(const Space& space, MatrixView points, std::span<const Index> rows) {
  Matrix standard(std::ssize(rows), std::ssize(space.columns));
  std::vector<ColumnUnits> units;
  std::vector<int> sources;
  units.reserve(space.columns.size());
  sources.reserve(space.columns.size());
  for (const ColumnMap& map : space.columns) {
    units.push_back({map.centre, map.scale});
    sources.push_back(map.source);
  }
  double* cell = standard.data();
  for (const Index i : rows) {
    const double* row = points.row(i).data();
    for (const int source : sources) *cell++ = row[source];
  }
  for (Index j = 0; j < standard.cols(); ++j) {
    const std::optional<double> level = space.columns[j].level;
    for (Index i = 0; level && i < standard.rows(); ++i) {
      if (!std::isnan(standard(i, j))) standard(i, j) = indicator(standard(i, j), *level);
    }
  }
  standardise_cells(cells_of(standard), units);
  return standard;
}

void apply_warp(const Warp& warp, std::vector<double>& values) {
  warp_cells(values, std::array{column_warp(warp, 1)});
}

void shape_columns(const Space& space, Matrix& standard) {
  std::vector<ColumnWarp> warps;
  warps.reserve(space.columns.size());
  for (const ColumnMap& map : space.columns) warps.push_back(column_warp(map.warp, map.weight));
  const auto changes = [](const ColumnWarp& warp) { return warp.width != 0 || warp.weight != 1; };
  if (std::ranges::any_of(warps, changes)) warp_cells(cells_of(standard), warps);
}

Index complete_rows_first(const Space& space, MatrixView points, std::span<Index> rows) {
  const auto incomplete = std::ranges::stable_partition(rows, [&](Index row) {
    return !has_gap(points.row(row)) ||
           std::ranges::none_of(space.columns, [&](const ColumnMap& map) {
             return std::isnan(points(row, map.source));
           });
  });
  return incomplete.begin() - rows.begin();
}

Rows embed(const Space& space, MatrixView shaped) {
  Rows rows{.dims = space.dims(), .count = shaped.rows(), .diagonal_noise = !space.projection};
  Index complete = has_gap(shaped) ? 0 : rows.count;
  while (complete < rows.count && !has_gap(shaped.row(complete))) ++complete;
  rows.exact = complete == rows.count ? rows.stride() : complete / row_block * row_block;
  rows.values.resize(rows.dims * rows.stride());
  rows.noise.resize((rows.diagonal_noise ? rows.dims : packed_size(rows.dims)) * rows.noisy());
  rows.seen.assign(rows.noisy(), rows.dims);
  std::vector<double> scratch;
  if (space.projection) {
    project_rows({shaped.data(), complete, shaped.cols()}, space.projection->mean.data(),
                 space.projection->basis, rows.values.data(), rows.stride());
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

Rows embed_complete(const Space& space, MatrixView points) {
  Rows rows{.dims = space.dims(), .count = points.rows(), .exact = padded(points.rows())};
  rows.values.resize(rows.dims * rows.stride());
  for (int j = 0; j < rows.dims; ++j) {
    const ColumnMap& map = space.columns[j];
    const std::span<double> cells(rows.values.data() + j * rows.stride(), rows.count);
    for (Index i = 0; i < points.rows(); ++i) cells[i] = points(i, map.source);
    if (map.level) {
      for (double& cell : cells) cell = indicator(cell, *map.level);
    }
    standardise_cells(cells, std::array{ColumnUnits{map.centre, map.scale}});
    warp_cells(cells, std::array{column_warp(map.warp, map.weight)});
  }
  return rows;
}

std::vector<double> largest_misses(const Projection& projection, MatrixView shaped,
                                   const Rows& rows) {
  std::vector<double> misses(rows.count);
  measure_misses(shaped, projection.mean.data(), projection.basis, rows.values.data(),
                 rows.stride(), misses.data());
  return misses;
}

}  // namespace posterity
