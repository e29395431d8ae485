#include "mixture/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "posterity/errors.h"

namespace posterity {
namespace {

/// A scale of up to this many points is too coarse for a density. Longer ones pass as numbers.
constexpr int grade_points = 7;
/// Counts trail off, so this share of the cells may lie outside those points,
constexpr double trailing_share = 0.03;
/// in up to this many values in all.
constexpr int most_count_values = 20;
/// With fewer cells for each value, a short column of measurements would pass for a grade.
constexpr int least_cells_a_value = 4;

/// Each value's distance from the first in units of the smallest gap, if those are whole numbers.
std::optional<std::vector<double>> lattice_steps(std::span<const double> values) {
  double unit = HUGE_VAL;
  for (std::size_t v = 1; v < values.size(); ++v) unit = std::min(unit, values[v] - values[v - 1]);
  std::vector<double> steps;
  for (const double value : values) {
    const double exact = (value - values[0]) / unit;
    // Wide enough for a scale that was standardised and then written with a few digits.
    if (!(std::abs(exact - std::round(exact)) < 0.02)) return std::nullopt;
    steps.push_back(std::round(exact));
  }
  return steps;
}

void set_shares(const Frequencies& frequencies, LevelMap& map) {
  const auto cells =
      static_cast<double>(std::reduce(frequencies.counts.begin(), frequencies.counts.end()));
  map.shares.assign(std::ranges::max(map.levels) + 1, 0);
  for (std::size_t v = 0; v < map.levels.size(); ++v) {
    map.shares[map.levels[v]] += static_cast<double>(frequencies.counts[v]);
  }
  for (double& share : map.shares) share /= cells;
}

}  // namespace

Frequencies frequencies_of(std::span<const Keyed> sorted) {
  Frequencies frequencies;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i].key != sorted[i - 1].key) {
      frequencies.values.push_back(from_order_key(sorted[i].key));
      frequencies.counts.push_back(0);
    }
    ++frequencies.counts.back();
  }
  return frequencies;
}

std::optional<Frequencies> discrete_frequencies(std::span<const Keyed> sorted) {
  const Index cells = std::ssize(sorted);
  Index distinct = 1;
  for (Index i = 1; i < cells && distinct <= most_count_values; ++i) {
    distinct += sorted[i].key != sorted[i - 1].key ? 1 : 0;
  }
  if (distinct < 2 || distinct > most_count_values || cells < least_cells_a_value * distinct) {
    return std::nullopt;
  }
  Frequencies frequencies = frequencies_of(sorted);
  if (distinct <= 3) return frequencies;
  const auto steps = lattice_steps(frequencies.values);
  if (!steps) return std::nullopt;
  const std::vector<Index>& counts = frequencies.counts;
  if (2 * std::max(counts.front(), counts.back()) >= cells) return frequencies;  // Mostly zeros.
  for (Index first = 0; first < distinct; ++first) {
    Index outside = cells;
    for (Index v = first; v < distinct && (*steps)[v] < (*steps)[first] + grade_points; ++v) {
      outside -= counts[v];
    }
    if (outside <= trailing_share * cells) return frequencies;
  }
  return std::nullopt;
}

Index nearest_value(std::span<const double> values, double cell) {
  const Index above = std::ranges::lower_bound(values, cell) - values.begin();
  if (above == std::ssize(values)) return above - 1;
  return above > 0 && cell - values[above - 1] < values[above] - cell ? above - 1 : above;
}

int LevelMap::level_of(double cell) const {
  if (std::isnan(cell)) return -1;
  // Codes and grades mostly count up in steps of one, which spares the search.
  const double place = cell - values.front();
  if (place >= 0 && place < std::ssize(values) && values[static_cast<Index>(place)] == cell) {
    return levels[static_cast<Index>(place)];
  }
  const Index nearest = nearest_value(values, cell);
  return ordered || values[nearest] == cell ? levels[nearest] : -1;
}

LevelMap ordered_levels(int source, const Frequencies& frequencies) {
  const std::vector<Index>& counts = frequencies.counts;
  Index left = std::reduce(counts.begin(), counts.end());
  const Index least = std::min<Index>(5, left - std::ranges::max(counts));
  LevelMap map{.source = source, .ordered = true, .values = frequencies.values};
  int level = 0;
  Index held = 0;
  for (const Index count : counts) {
    if (held >= least && left >= least) ++level, held = 0;
    map.levels.push_back(level);
    held += count;
    left -= count;
  }
  set_shares(frequencies, map);
  return map;
}

LevelMap unordered_levels(int source, const Frequencies& frequencies,
                          std::span<const std::uint64_t> tie_breaks) {
  std::vector<int> order(frequencies.values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int v) {
    return std::pair(-frequencies.counts[v], tie_breaks.empty() ? 0 : tie_breaks[v]);
  });
  LevelMap map{.source = source, .values = frequencies.values, .levels = order};
  for (int place = 0; place < std::ssize(order); ++place) {
    map.levels[order[place]] = std::min(place, max_levels - 1);
  }
  set_shares(frequencies, map);
  return map;
}

Matrix select_columns(MatrixView points, std::span<const int> columns) {
  Matrix selected(points.rows(), std::ssize(columns));
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < selected.cols(); ++j) selected(i, j) = points(i, columns[j]);
  }
  return selected;
}

void check_codes(MatrixView points, std::span<const int> levels) {
  if (levels.empty()) return;
  if (std::ssize(levels) != points.cols() || std::ranges::min(levels) < 0) {
    throw InputError(fmt::format(
        "levels needs an entry of 0 or more for each of {} columns, and has {} entries from {}.",
        points.cols(), levels.size(), std::ranges::min(levels)));
  }
  if (std::ranges::max(levels) == 0) return;
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) {
      const double cell = points(i, j);
      if (levels[j] == 0 || std::isnan(cell)) continue;
      if (cell >= 0 && cell < levels[j] && cell == std::floor(cell)) continue;
      throw InputError(
          fmt::format("Row {}, column {} (counted from 0) holds {}, and a category of {} levels "
                      "needs a whole number from 0 to {}, or NaN.",
                      i, j, cell, levels[j], levels[j] - 1));
    }
  }
}

}  // namespace posterity
