#include <algorithm>
#include <cmath>
#include <numbers>

#include "cluster/search/sample.h"

namespace posterity {
namespace {

/// The factor that gives a column unit variance, times up to three if it shows groups on its own:
/// by how much more room a Gaussian of its spread takes than it does, judged from its spacings.
double column_weight(MatrixView shaped, Index column) {
  const std::vector<Keyed> sorted = sorted_column(shaped, column);
  const auto count = static_cast<double>(sorted.size());
  if (count < 8) return 1;
  const auto value = [&](Index i) { return from_order_key(sorted[i].key); };
  double sum = 0;
  double square = 0;
  for (Index i = 0; i < std::ssize(sorted); ++i) {
    sum += value(i);
    square += value(i) * value(i);
  }
  const double sd = std::sqrt(std::max(square / count - sum * sum / (count * count), 1e-12));
  const auto span = static_cast<Index>(std::sqrt(count) / 2) + 1;
  double log_spacing = 0;
  double spacings = 0;
  for (Index i = span; i < std::ssize(sorted); i += span, ++spacings) {
    log_spacing += std::log(value(i) - value(i - span) + 1e-9);
  }
  const double room = std::exp(log_spacing / spacings) * count / static_cast<double>(span);
  // A long tail is no sign of groups, so the spread of the middle 70% counts where it is less.
  const auto tail = static_cast<Index>(0.15 * count);
  const double spread = std::min(sd, (value(std::ssize(sorted) - 1 - tail) - value(tail)) / 2.07);
  const double gaussian = std::sqrt(2 * std::numbers::pi * std::numbers::e) * spread;
  return std::clamp(gaussian / room * std::exp(-0.15 - 2 / std::sqrt(count)), 1.0, 3.0) / sd;
}

/// How well one Gaussian, or two on either side of a threshold, describe the sorted values.
double split_log_likelihood(std::span<const double> sorted, bool may_split) {
  const auto count = static_cast<double>(sorted.size());
  double sum = 0;
  double square = 0;
  for (const double x : sorted) sum += x, square += x * x;
  const auto side = [count](double size, double first, double second) {
    const double variance = std::max(second / size - first * first / (size * size), 1e-12);
    return size * std::log(size / count / std::sqrt(variance));
  };
  double best = side(count, sum, square);
  double left_sum = 0;
  double left_square = 0;
  for (Index size = 1; may_split && size + 4 <= std::ssize(sorted); ++size) {
    left_sum += sorted[size - 1];
    left_square += sorted[size - 1] * sorted[size - 1];
    if (size < 4 || size % (std::ssize(sorted) / 24 + 1) != 0) continue;
    best = std::max(best, side(size, left_sum, left_square) +
                              side(count - size, sum - left_sum, square - left_square));
  }
  return best;
}

/// Makes the column's warp logarithmic, if one skewed group explains it better than two plain ones.
void choose_warp(MatrixView standard, Index column, ColumnMap& map) {
  const std::vector<Keyed> sorted = sorted_column(standard, column);
  const Index trim = (std::ssize(sorted) + 40) / 50;
  const Index step = std::ssize(sorted) / 128 + 1;
  std::vector<double> values;
  for (Index i = trim; i < std::ssize(sorted) - trim; i += step)
    values.push_back(from_order_key(sorted[i].key));
  if (values.size() < 20 || values[0] > -1e-3) return;
  const double low = values[0];
  std::vector<double> warped(values.size());
  const auto merit = [&](const ColumnMap& trial, bool may_split) {
    soften(trial, warped = values);
    double log_slopes = 0;
    for (const double u : values)
      log_slopes -= std::log(1 + std::pow((u - trial.origin) / trial.softness, 2)) / 2;
    return (split_log_likelihood(warped, may_split) + log_slopes) /
           static_cast<double>(values.size());
  };

  double best = merit(map, true) + 0.01 + 3.0 / static_cast<double>(sorted.size());
  for (const double reach : {2.0, 0.7, 0.2}) {
    ColumnMap trial = map;
    trial.origin = low * (1 + reach / 2);
    trial.softness = -low * reach;
    const double value = merit(trial, false);
    if (value > best) best = value, map = trial;
  }
}

}  // namespace

Space choose_space(MatrixView points, const Survey& survey, const SlotSettings& settings,
                   Random random) {
  Space space{.columns = survey.columns};
  if (settings.family == Family::gaussian) return space;

  const Index count = std::min<Index>(std::ssize(survey.rows), 4 * settings.max_rows);
  Sample sample{.source = {survey.rows.begin(), survey.rows.begin() + count}};
  Matrix shaped = spread_values(points, space, sample, random);
  for (Index j = 0; j < shaped.cols(); ++j) {
    space.columns[j].softness = 3;
    choose_warp(shaped, j, space.columns[j]);
  }
  shape_columns(space, shaped);
  for (Index j = 0; j < shaped.cols(); ++j) {
    space.columns[j].weight = column_weight(shaped, j);
    for (Index i = 0; i < count; ++i) shaped(i, j) *= space.columns[j].weight;
  }
  const int max_dims = static_cast<int>(std::clamp<Index>(count / 6, 3, max_slot_dims));
  if (shaped.cols() > max_dims) space.projection = principal_projection(shaped, max_dims);
  return space;
}

}  // namespace posterity
