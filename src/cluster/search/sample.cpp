#include "cluster/search/sample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/packed.h"

namespace posterity {
namespace {

/// Spreads each run of equal values over the median gap between distinct values or, for a pile such
/// as the zeros of a censored column, over its share of the rows. Returns the mean width.
double spread_ties(Matrix& standard, Index column, std::vector<double>& tied, Random& random) {
  const std::vector<Keyed> sorted = sorted_column(standard, column);
  const auto count = std::ssize(sorted);
  std::vector<double> gaps;
  for (Index i = 1; i < count; ++i) {
    const double gap = from_order_key(sorted[i].key) - from_order_key(sorted[i - 1].key);
    if (gap > 0) gaps.push_back(gap);
  }
  if (std::ssize(gaps) + 1 >= count) return 0;
  const auto middle = gaps.begin() + std::max<Index>(std::ssize(gaps) - 1, 0) / 2;
  std::ranges::nth_element(gaps, middle);
  const double step = gaps.empty() ? 0 : std::min(*middle, 4.0);
  double widths = 0;
  for (Index begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && sorted[end].key == sorted[begin].key) ++end;
    if (end - begin == 1) continue;
    const double share = static_cast<double>(end - begin) / static_cast<double>(count);
    const double width = std::max(step, share);
    widths += share * width;
    for (Index i = begin; i < end; ++i) {
      standard(sorted[i].item, column) += width * random.uniform(-0.5, 0.5);
      if (share > 0.05 && end - begin > 3) tied[sorted[i].item] += 1.0 / standard.cols();
    }
  }
  return widths;
}

/// Reorders the rows so that close ones are neighbours in memory, by cutting in three along the
/// widest column. Kernels can then skip whole vectors of rows in which a slot has no share.
void order_by_place(MatrixView values, std::span<Index> order) {
  if (std::ssize(order) <= row_block) return;
  const auto value = [&](Index i, Index j) { return std::isnan(values(i, j)) ? 0 : values(i, j); };
  const Index step = std::ssize(order) / 8;
  Index widest = 0;
  double most = -1;
  for (Index j = 0; j < values.cols(); ++j) {
    double spread = 0;
    for (Index i = step; i < std::ssize(order); i += step) {
      spread += std::abs(value(order[i], j) - value(order[i - step], j));
    }
    if (spread > most) most = spread, widest = j;
  }
  std::vector<Keyed> keyed(order.size());
  for (std::size_t i = 0; i < order.size(); ++i)
    keyed[i] = {order_key(value(order[i], widest)), order[i]};
  sort_by_key(keyed);
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = keyed[i].item;
  const Index part = padded(std::ssize(order) / 3);
  for (Index at = 0; at < std::ssize(order); at += part) {
    order_by_place(values, order.subspan(at, std::min(part, std::ssize(order) - at)));
  }
}

/// A projected row with missing cells is shrunk towards the centre as far as its noise demands.
Matrix sketch_projected(const Rows& rows) {
  const int dims = rows.dims;
  Matrix sketch(rows.count, dims);
  std::vector<double> variances(dims, 1e-6);
  for (int j = 0; j < dims; ++j) {
    double weights = 0;
    for (Index i = 0; i < rows.count; ++i) {
      const double x = sketch(i, j) = rows.values[j * rows.stride() + i];
      const double noise =
          i < rows.exact ? 0 : rows.noise[packed(j, j) * rows.noisy() + i - rows.exact];
      variances[j] += x * x / (1 + noise);
      weights += 1 / (1 + noise);
    }
    variances[j] /= std::max(weights, 1.0);
  }
  std::vector<double> total(packed_size(dims));
  std::vector<double> root(total.size());
  for (Index i = rows.exact; i < rows.count; ++i) {
    for (Index e = 0; e < std::ssize(total); ++e)
      total[e] = rows.noise[e * rows.noisy() + i - rows.exact];
    for (int j = 0; j < dims; ++j) total[packed(j, j)] += variances[j];
    cholesky(total.data(), dims, root.data());
    solve(root.data(), dims, sketch.row(i).data());
    for (int j = 0; j < dims; ++j) sketch(i, j) *= variances[j];
  }
  return sketch;
}

}  // namespace

Matrix spread_values(MatrixView points, const Space& space, Sample& sample, Random& random) {
  Matrix values = standardise(space, points, sample.source);
  sample.tied.resize(values.rows());
  for (Index j = 0; j < values.cols(); ++j) {
    sample.coarseness += spread_ties(values, j, sample.tied, random) / values.cols();
  }
  const std::span<const double> cells(values.data(), values.rows() * values.cols());
  sample.missing_share =
      static_cast<double>(std::ranges::count_if(cells, [](double x) { return std::isnan(x); })) /
      static_cast<double>(cells.size());
  return values;
}

Sample take_sample(MatrixView points, const Space& space, std::span<const Index> rows,
                   Random random) {
  Sample sample{.source = {rows.begin(), rows.end()},
                .columns = static_cast<int>(space.columns.size())};
  const Index complete = complete_rows_first(space, points, sample.source);
  Matrix values = spread_values(points, space, sample, random);
  shape_columns(space, values);
  std::vector<Index> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  order_by_place(values, std::span(order).first(complete));
  order_by_place(values, std::span(order).subspan(complete));
  Matrix shaped(values.rows(), values.cols());
  const Sample unordered = sample;
  for (Index i = 0; i < shaped.rows(); ++i) {
    std::ranges::copy(values.row(order[i]), shaped.row(i).begin());
    sample.source[i] = unordered.source[order[i]];
    sample.tied[i] = unordered.tied[order[i]];
  }
  sample.rows = embed(space, shaped);
  sample.sketch = space.projection ? sketch_projected(sample.rows) : std::move(shaped);
  return sample;
}

void find_neighbours(Sample& sample) {
  const Index count = sample.rows.count;
  sample.neighbours = nearest_neighbours(sample.sketch, 0.1F);
  const Index near = std::clamp<Index>(count - 1, 1, neighbour_count);
  sample.radius.assign(count, 1e-7);
  std::vector<double> own(count);
  for (Index i = 0; i < count; ++i) {
    for (Index k = 0; k < near; ++k) {
      sample.radius[i] +=
          std::sqrt(sample.neighbours[i * neighbour_count + k].squared_distance) / near;
    }
    own[i] = -std::log(sample.radius[i]);
  }
  sample.crowding.resize(count);
  for (Index i = 0; i < count; ++i) {
    double sum = 0;
    for (Index k = 0; k < near; ++k) sum += own[sample.neighbours[i * neighbour_count + k].row];
    sample.crowding[i] = (own[i] + sum / near) / 2;
  }
}

Rows select_rows(const Rows& rows, std::span<const int> chosen) {
  Rows part{.dims = rows.dims, .count = std::ssize(chosen), .diagonal_noise = rows.diagonal_noise};
  const Index first_noisy = std::ranges::lower_bound(chosen, rows.exact) - chosen.begin();
  part.exact = first_noisy == part.count ? part.stride() : first_noisy / row_block * row_block;
  const Index stride = part.stride();
  part.values.resize(part.dims * stride);
  for (int j = 0; j < part.dims; ++j) {
    const double* column = &rows.values[j * rows.stride()];
    for (Index i = 0; i < part.count; ++i) part.values[j * stride + i] = column[chosen[i]];
  }
  const Index entries = part.diagonal_noise ? part.dims : packed_size(part.dims);
  part.noise.resize(entries * part.noisy());
  part.seen.assign(part.noisy(), part.dims);
  for (Index i = first_noisy; i < part.count; ++i) {
    const Index from = chosen[i] - rows.exact;
    part.seen[i - part.exact] = rows.seen[from];
    for (Index e = 0; e < entries; ++e) {
      part.noise[e * part.noisy() + i - part.exact] = rows.noise[e * rows.noisy() + from];
    }
  }
  return part;
}

}  // namespace posterity
