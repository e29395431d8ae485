#include "cluster/search/fit_table.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <numbers>
#include <numeric>
#include <utility>

#include "base/context.h"
#include "kernels/levels.h"

namespace posterity {
namespace {

/// Values beyond this many mean deviations are drawn in, logarithmically.
constexpr double wild_value = 3;
/// Thousands of Gaussian values stay within this many.
constexpr double tame_reach = 6.5;
/// A covariance needs about this many rows for each dimension.
constexpr Index rows_a_dimension = 6;
/// A column that shows groups on its own counts up to so many times as much as the others.
constexpr double most_column_boost = 3;
/// A value is common, and its rows count as tied, from this share of a column on.
constexpr double common_share = 0.05;

int threads_for(MatrixView values) {
  return values.rows() * values.cols() > 100'000 ? Context::threads() : 1;
}

/// Whether some value is held by more rows than chance gives it in a long, finely measured column.
/// A table of hashes is far quicker than to sort.
bool has_ties(MatrixView values, Index column) {
  constexpr Index rows_a_twin = 4000;
  const Index most = std::clamp<Index>(values.rows() / rows_a_twin, 1, 100);
  std::vector<std::uint64_t> seen(std::bit_ceil<std::size_t>(3 * values.rows()));  // No key is 0.
  std::vector<std::uint8_t> holders(seen.size());
  for (Index i = 0; i < values.rows(); ++i) {
    if (std::isnan(values(i, column))) continue;
    const std::uint64_t key = order_key(values(i, column));
    std::size_t at = scramble(key) & (seen.size() - 1);
    while (seen[at] != 0 && seen[at] != key) at = (at + 1) & (seen.size() - 1);
    seen[at] = key;
    if (++holders[at] > most) return true;
  }
  return false;
}

/// Spreads each run of equal values over the median gap between distinct values. A point mass, such
/// as the zeros of a censored column, is spread over its share of the rows, unless as many rows
/// beside it take less room. Returns the mean width, and lists the rows whose value is common.
double spread_ties(Matrix& standard, Index column, std::vector<Index>& tied, Random random) {
  if (!has_ties(standard, column)) return 0;
  const std::vector<Keyed> sorted = sorted_column(standard, column);
  const auto count = std::ssize(sorted);
  const auto value = [&](Index i) { return from_order_key(sorted[i].key); };
  std::vector<double> gaps;
  gaps.reserve(count);
  for (Index i = 1; i < count; ++i) {
    if (value(i) > value(i - 1)) gaps.push_back(value(i) - value(i - 1));
  }
  const auto middle = gaps.begin() + std::max<Index>(std::ssize(gaps) - 1, 0) / 2;
  std::ranges::nth_element(gaps, middle);
  const double step = gaps.empty() ? 0 : std::min(*middle, 4.0);
  double widths = 0;
  for (Index begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && sorted[end].key == sorted[begin].key) ++end;
    const Index run = end - begin;
    if (run == 1) continue;
    const double share = static_cast<double>(run) / static_cast<double>(count);
    double room = share;
    if (begin >= run) room = std::min(room, value(begin) - value(begin - run));
    if (end + run <= count) room = std::min(room, value(end + run - 1) - value(begin));
    const double width = std::max(step, room);
    widths += share * width;
    for (Index i = begin; i < end; ++i) {
      standard(sorted[i].item, column) += width * random.uniform(-0.5, 0.5);
      if (share > common_share && run > 3) tied.push_back(sorted[i].item);
    }
  }
  return widths;
}

/// Standardised, but not yet shaped. The projection of a wide table smooths its ties by itself.
ShapedRows spread_rows(MatrixView points, const Space& space, std::span<const Index> rows,
                       Random random) {
  ShapedRows spread{standardise(space, points, rows), std::vector<double>(rows.size())};
  const Index columns = spread.values.cols();
  if (columns > wide_columns) return spread;
  std::vector<double> widths(columns);
  std::mutex counting;
  parallel_for(columns, threads_for(spread.values), [&](Index j) {
    std::vector<Index> tied;
    widths[j] = spread_ties(spread.values, j, tied, random.split(j));
    const std::scoped_lock lock(counting);
    for (const Index i : tied) spread.tied[i] += 1.0 / columns;
  });
  for (const double width : widths) spread.coarseness += width / columns;
  return spread;
}

/// The factor that gives a column unit variance, times up to `most_boost` if it shows groups on its
/// own: by how much more room a Gaussian of its spread takes than it does, judged from its
/// spacings.
double column_weight(std::span<const double> sorted, double most_boost) {
  const auto count = static_cast<double>(sorted.size());
  if (count < 8) return 1;
  double sum = 0;
  double square = 0;
  for (const double x : sorted) sum += x, square += x * x;
  const double sd = std::sqrt(std::max(square / count - sum * sum / (count * count), 1e-12));
  const auto span = static_cast<Index>(std::sqrt(count) / 2) + 1;
  double log_spacing = 0;
  double spacings = 0;
  for (Index i = span; i < std::ssize(sorted); i += span, ++spacings) {
    log_spacing += std::log(std::max(sorted[i] - sorted[i - span], 0.0) + 1e-9);
  }
  const double room = std::exp(log_spacing / spacings) * count / static_cast<double>(span);
  // A long tail is no sign of groups, so the spread of the middle 70% counts where it is less.
  const auto tail = static_cast<Index>(0.15 * count);
  const double spread = std::min(sd, (sorted[sorted.size() - 1 - tail] - sorted[tail]) / 2.07);
  const double gaussian = std::sqrt(2 * std::numbers::pi * std::numbers::e) * spread;
  return std::clamp(gaussian / room * std::exp(-0.15 - 2 / std::sqrt(count)), 1.0, most_boost) / sd;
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

/// One that only draws wild values in or, if one skewed group explains the column better than two
/// plain ones, a logarithm.
Warp choose_warp(std::span<const double> sorted, bool is_long) {
  Warp chosen{0, wild_value};
  const Index trim = (std::ssize(sorted) + 40) / 50;
  const Index step = std::ssize(sorted) / 128 + 1;
  std::vector<double> values;
  for (Index i = trim; i < std::ssize(sorted) - trim; i += step) values.push_back(sorted[i]);
  if (values.size() < 20 || values[0] > -1e-3) return chosen;
  const double low = values[0];
  // Many rows show that a column has no wild values, and would also show the bend that drawing
  // them in gives to Gaussian groups.
  const double reach_of_rows = std::max(-sorted.front(), sorted.back());
  if (is_long && reach_of_rows < tame_reach) chosen.width = 10 * wild_value;
  std::vector<double> warped(values.size());
  const auto merit = [&](const Warp& warp, bool may_split) {
    apply_warp(warp, warped = values);
    std::vector<double> gradients(padded(std::ssize(values)), 1);
    for (std::size_t i = 0; i < values.size(); ++i)
      gradients[i] = warp.width * warp.derivative(values[i]);
    log_in_place(gradients);
    const double log_gradients = std::reduce(gradients.begin(), gradients.end());
    return (split_log_likelihood(warped, may_split) + log_gradients) /
           static_cast<double>(values.size());
  };

  // A logarithm must gain three nats, and a hundredth for each row.
  double best = merit(chosen, true) + 0.01 + 3.0 / static_cast<double>(sorted.size());
  for (const double reach : {2.0, 0.7, 0.2}) {
    const Warp trial{low * (1 + reach / 2), -low * reach};
    const double value = merit(trial, false);
    if (value > best) best = value, chosen = trial;
  }
  return chosen;
}

/// Shapes `values`, by what their first `count` rows show.
void choose_space(Space& space, Matrix& values, Index count, bool is_long) {
  const Index columns = values.cols();
  const MatrixView first(values.data(), count, columns);
  // Among many columns of few rows, or of few values, some look like groups by chance.
  const bool trusted =
      columns <= max_slot_dims || (columns <= wide_columns && 4 * columns <= count);
  const double most_boost = trusted ? most_column_boost : 1;
  parallel_for(columns, threads_for(first), [&](Index j) {
    const std::vector<Keyed> cells = sorted_column(first, j);
    std::vector<double> sorted(cells.size());
    std::ranges::transform(cells, sorted.begin(), from_order_key, &Keyed::key);
    const Warp warp = choose_warp(sorted, is_long);
    apply_warp(warp, sorted);
    space.columns[j].warp = warp;
    space.columns[j].weight = column_weight(sorted, most_boost);
  });
  shape_columns(space, values);
  const int max_dims =
      static_cast<int>(std::clamp<Index>(count / rows_a_dimension, 3, max_slot_dims));
  if (columns > max_dims) space.projection = principal_projection(first, max_dims);
}

}  // namespace

ShapedRows FitTable::rows(std::span<const Index> wanted) const {
  std::vector<Index> others;
  std::ranges::copy_if(wanted, std::back_inserter(others), [&](Index i) { return places[i] < 0; });
  ShapedRows more = spread_rows(points, space, others, random);
  shape_columns(space, more.values);

  ShapedRows result{Matrix(std::ssize(wanted), shaped.values.cols()), {}, shaped.coarseness};
  result.tied.reserve(wanted.size());
  for (Index i = 0, other = 0; i < std::ssize(wanted); ++i) {
    const ShapedRows& from = places[wanted[i]] < 0 ? more : shaped;
    const Index at = places[wanted[i]] < 0 ? other++ : places[wanted[i]];
    std::ranges::copy(from.values.row(at), result.values.row(i).begin());
    result.tied.push_back(from.tied[at]);
  }
  return result;
}

FitTable prepare_table(MatrixView points, const CanonicalOrder& order, const SlotSettings& settings,
                       Random random) {
  const Index count = std::min(fair_row_limit(std::ssize(order.columns)), std::ssize(order.rows));
  FitTable table{.points = points,
                 .space = {.columns = order.columns, .discrete = order.discrete},
                 .fair_rows = {order.rows.begin(), order.rows.begin() + count},
                 .random = random};
  table.places.assign(points.rows(), -1);
  for (std::int32_t p = 0; p < count; ++p) table.places[table.fair_rows[p]] = p;
  table.shaped = spread_rows(points, table.space, table.fair_rows, random);
  if (settings.family == Family::general) {
    choose_space(table.space, table.shaped.values, std::min<Index>(count, 4 * settings.max_rows),
                 count > settings.max_rows);
  }
  return table;
}

}  // namespace posterity
