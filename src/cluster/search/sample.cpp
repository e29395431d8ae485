#include "cluster/search/sample.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/context.h"
#include "cluster/search/contrasts.h"
#include "kernels/levels.h"

namespace posterity {
namespace {

constexpr int most_contrasts = 6;
/// Rows with the same answers would all be at distance zero, so contrasts get noise of this spread.
constexpr double contrast_noise = 0.25;

/// Reorders the rows so that close ones are neighbours in memory, by cutting in three along the
/// widest column. Kernels can then skip whole vectors of rows in which a slot has no share.
/// Parts of up to `leaf` rows stay as they are.
void order_by_place(MatrixView values, std::span<Index> order, Index leaf) {
  if (std::ssize(order) <= leaf || values.cols() == 0) return;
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
  sort_by_number(keyed);
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = keyed[i].item;
  const Index part = padded((std::ssize(order) + 2) / 3);
  const auto order_part = [&](Index k) {
    const Index at = std::min(k * part, std::ssize(order));
    order_by_place(values, order.subspan(at, std::min(part, std::ssize(order) - at)), leaf);
  };
  constexpr Index rows_worth_threads = 10'000;
  if (part > rows_worth_threads) return parallel_for(3, order_part);
  for (Index k = 0; k < 3; ++k) order_part(k);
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

/// Each contrast is as long as it is stronger than independence. Beside numbers, those that chance
/// explains are left out, since they would scatter the neighbours.
void add_contrasts(Sample& sample, Random& random) {
  const int dims = sample.rows.dims;
  const std::vector<double> weights(sample.rows.count, 1);
  const double chance = chance_strength(sample.levels);
  std::vector<Contrast> contrasts;
  for (int c = 0; c < most_contrasts; ++c) {
    Contrast contrast = leading_contrast(sample.levels, weights, contrasts, random);
    if (c < 2) sample.contrast_strengths[c] = contrast.strength / chance;
    if (contrast.strength < chance && (dims > 0 || c >= 2)) break;
    contrasts.push_back(std::move(contrast));
  }
  Matrix sketch(sample.rows.count, dims + std::ssize(contrasts));
  for (Index i = 0; i < sketch.rows(); ++i) {
    auto next = std::ranges::copy(sample.sketch.row(i), sketch.row(i).begin()).out;
    for (const Contrast& contrast : contrasts) {
      *next++ = std::sqrt(std::max(contrast.strength - 1, 0.25)) * contrast.scores[i] +
                contrast_noise * random.normal();
    }
  }
  sample.sketch = std::move(sketch);
}

}  // namespace

Sample take_sample(const FitTable& table, std::span<const Index> rows) {
  const Space& space = table.space;
  const ShapedRows unordered = table.rows(rows);
  std::vector<Index> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  const MatrixView values = unordered.values;
  const auto is_complete = [&](Index i) {
    return !has_gap({values.row(i).data(), 1, values.cols()});
  };
  const Index complete = std::ranges::stable_partition(order, is_complete).begin() - order.begin();
  constexpr Index most_leaves = 700;  // More than there are slots.
  const Index leaf = std::max(row_block, std::ssize(rows) / most_leaves);
  order_by_place(values, std::span(order).first(complete), leaf);
  order_by_place(values, std::span(order).subspan(complete), leaf);

  Sample sample;
  sample.source.reserve(order.size());
  sample.tied.reserve(order.size());
  Matrix shaped(unordered.values.rows(), unordered.values.cols());
  for (Index i = 0; i < shaped.rows(); ++i) {
    std::ranges::copy(unordered.values.row(order[i]), shaped.row(i).begin());
    sample.source.push_back(rows[order[i]]);
    sample.tied.push_back(unordered.tied[order[i]]);
  }
  sample.rows = embed(space, shaped);
  sample.levels = read_levels(space.discrete, table.points, sample.source);
  sample.columns = static_cast<int>(shaped.cols());
  sample.coarseness = unordered.coarseness;
  const std::span<const double> numbers(shaped.data(), shaped.rows() * shaped.cols());
  const std::vector<std::int32_t>& levels = sample.levels.cells;
  Index missing = std::ranges::count_if(numbers, [](double x) { return std::isnan(x); });
  if (!levels.empty()) missing += std::ranges::count(levels, sample.levels.prior->missing());
  sample.missing_share =
      static_cast<double>(missing) / static_cast<double>(numbers.size() + levels.size());
  sample.sketch = space.projection ? sketch_projected(sample.rows) : std::move(shaped);
  return sample;
}

Point gather_ties(const FitTable& table, Sample& sample) {
  Point variances{};
  if (sample.coarseness == 0) return variances;
  Matrix shaped = standardise(table.space, table.points, sample.source);
  shape_columns(table.space, shaped);
  const Rows spread = std::exchange(sample.rows, embed(table.space, shaped));
  for (int j = 0; j < spread.dims; ++j) {
    for (Index at = j * spread.stride(); at < j * spread.stride() + spread.count; ++at) {
      variances[j] += std::pow(spread.values[at] - sample.rows.values[at], 2) / spread.count;
    }
  }
  sample.sketch = table.space.projection ? sketch_projected(sample.rows) : std::move(shaped);
  return variances;
}

void find_neighbours(Sample& sample, Random random) {
  if (sample.levels.columns > 0) add_contrasts(sample, random);
  const Index count = sample.rows.count;
  sample.neighbours = nearest_neighbours(sample.sketch, unknown_gap);
  const Index near = std::clamp<Index>(count - 1, 1, neighbour_count);
  sample.radius.assign(count, 1e-7);
  const double share = 1.0 / static_cast<double>(near);
  std::vector<double> log_radius(padded(count), 1);
  for (Index i = 0; i < count; ++i) {
    float sum = 0;
    for (Index k = 0; k < near; ++k)
      sum += std::sqrt(sample.neighbours[i * neighbour_count + k].squared_distance);
    log_radius[i] = sample.radius[i] += sum * share;
  }
  log_in_place(log_radius);
  sample.log_density.resize(count);
  for (Index i = 0; i < count; ++i) {
    double sum = 0;
    for (Index k = 0; k < near; ++k)
      sum += log_radius[sample.neighbours[i * neighbour_count + k].row];
    sample.log_density[i] = -(log_radius[i] + sum * share) / 2;
  }
}

}  // namespace posterity
