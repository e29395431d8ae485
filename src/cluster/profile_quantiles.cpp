#include "cluster/profile_quantiles.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"

namespace posterity {
namespace {

// The widest range of a short scale: marks from 0 to 10.
constexpr double widest_scale = 10;
// A column is skewed if over 1% of it lies above 5 times its median. That is so for an exponential,
// and for a log-normal from a sigma of 0.7, where the mean is 28% above the median.
constexpr double tail_factor = 5;
constexpr double tail_share = 0.01;

struct WeightedValue {
  double value = 0;
  double weight = 1;
};

// The value with `share` of the weight below it, or the middle of two if it falls between them.
// This reorders the cells, in linear time.
double weighted_quantile(std::span<WeightedValue> cells, double share) {
  if (cells.empty()) return NAN;
  const auto weight_of = [](std::span<const WeightedValue> part) {
    return std::transform_reduce(part.begin(), part.end(), 0.0, std::plus<>(),
                                 [](const WeightedValue& cell) { return cell.weight; });
  };
  double wanted = share * weight_of(cells);
  const double rounding = 1e-12 * wanted;
  while (cells.size() > 1) {
    const std::span below = cells.first(cells.size() / 2);
    const std::span above = cells.subspan(below.size());
    std::ranges::nth_element(cells, above.begin(), {}, &WeightedValue::value);
    const double weight = weight_of(below);
    if (std::abs(weight - wanted) <= rounding) {
      return std::midpoint(std::ranges::max(below, {}, &WeightedValue::value).value,
                           above.front().value);
    }
    cells = wanted < weight ? below : above;
    if (wanted > weight) wanted -= weight;
  }
  return cells.front().value;
}

struct ColumnRange {
  double low = INFINITY;
  double high = -INFINITY;
  bool whole = true;

  [[nodiscard]] bool is_short() const { return whole && low <= high && high - low <= widest_scale; }
  [[nodiscard]] bool may_be_skewed() const {
    return !is_short() && low >= 0 && high > tail_factor * low;
  }
};

std::vector<ColumnRange> column_ranges(MatrixView points) {
  std::vector<ColumnRange> ranges(points.cols());
  for (Index i = 0; i < points.rows(); ++i) {
    bool are_settled = true;
    for (Index j = 0; j < points.cols(); ++j) {
      const double value = points(i, j);
      ColumnRange& range = ranges[j];
      if (!std::isnan(value)) {
        range = {std::min(range.low, value), std::max(range.high, value),
                 range.whole && value == std::trunc(value)};
      }
      are_settled &= range.low < 0 && !range.is_short();
    }
    if (are_settled) break;  // No further row can make a column short, or a candidate for skew.
  }
  return ranges;
}

bool has_long_tail(std::span<const WeightedValue> cells, double median) {
  const auto tail = static_cast<double>(std::ranges::count_if(
      cells, [&](double value) { return value > tail_factor * median; }, &WeightedValue::value));
  return tail > tail_share * static_cast<double>(cells.size());
}

}  // namespace

void add_quantiles(MatrixView points, const Assignment& assignment, std::span<const double> weights,
                   bool every_median, Profiles& profiles) {
  const Index clusters = std::ssize(profiles.sizes);
  profiles.medians = profiles.lower_quartiles = profiles.upper_quartiles =
      Matrix(clusters + 1, points.cols(), NAN);
  const std::vector<ColumnRange> ranges = column_ranges(points);
  const auto add_column = [&](Index j) {
    if (profiles.shapes[j] == ColumnShape::category) return;
    if (ranges[j].is_short()) profiles.shapes[j] = ColumnShape::short_scale;
    if (!every_median && !ranges[j].may_be_skewed()) return;
    std::vector<std::vector<WeightedValue>> cells(clusters + 1);
    for (Index c = 0; c < clusters; ++c) cells[c].reserve(profiles.sizes[c]);
    cells.back().reserve(points.rows());
    for (Index i = 0; i < points.rows(); ++i) {
      const WeightedValue cell{points(i, j), weights.empty() ? 1 : weights[i]};
      if (std::isnan(cell.value) || cell.weight == 0) continue;
      cells[assignment.labels[i]].push_back(cell);
      cells.back().push_back(cell);
    }
    for (Index c = 0; c <= clusters; ++c) profiles.medians(c, j) = weighted_quantile(cells[c], 0.5);
    if (!ranges[j].may_be_skewed() || !has_long_tail(cells.back(), profiles.medians(clusters, j)))
      return;
    profiles.shapes[j] = ColumnShape::skewed;
    for (Index c = 0; c <= clusters; ++c) {
      profiles.lower_quartiles(c, j) = weighted_quantile(cells[c], 0.25);
      profiles.upper_quartiles(c, j) = weighted_quantile(cells[c], 0.75);
    }
  };
  // Each thread holds 32 bytes a row, so a long table gets few.
  constexpr Index most_rows_held = 1'000'000;
  constexpr Index cells_worth_threads = 20'000;
  const Index threads = std::clamp<Index>(most_rows_held / points.rows(), 1, Context::threads());
  const bool is_large = points.rows() * points.cols() > cells_worth_threads;
  parallel_for(points.cols(), is_large ? static_cast<int>(threads) : 1, add_column);
}

}  // namespace posterity
