#include "predict/preparation/series.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "base/radix_sort.h"

namespace posterity {
namespace {

/// Power at `count` frequencies, in turns over the whole span, from `first` by `step`.
std::vector<double> periodogram(const Series& series, double first, double step, Index count) {
  const double start = series.points.front().time;
  const double span = series.points.back().time - start;
  std::vector<std::complex<double>> sums(count);
  for (const auto& [time, mean, rows] : series.points) {
    const double angle = 2 * std::numbers::pi * (time - start) / span;
    const std::complex<double> turn = std::polar(1.0, angle * step);
    std::complex<double> term = mean * std::polar(rows, angle * first);
    for (std::complex<double>& sum : sums) {
      sum += term;
      term = {term.real() * turn.real() - term.imag() * turn.imag(),
              term.real() * turn.imag() + term.imag() * turn.real()};
    }
  }
  std::vector<double> powers(count);
  std::ranges::transform(sums, powers.begin(),
                         [](std::complex<double> sum) { return std::norm(sum); });
  return powers;
}

}  // namespace

Series::Series(std::span<const double> times, std::span<const double> values, Index max_points)
    : point_of(times.size(), -1) {
  const std::vector<Keyed> sorted = sorted_column({times.data(), std::ssize(times), 1}, 0);
  Index distinct = 0;
  for (Index k = 0; k < std::ssize(sorted); ++k)
    distinct += k == 0 || sorted[k].key != sorted[k - 1].key ? 1 : 0;
  const Index times_per_point = (distinct + max_points - 1) / max_points;
  for (Index k = 0, seen = 0; k < std::ssize(sorted); ++k) {
    if ((k == 0 || sorted[k].key != sorted[k - 1].key) && seen++ % times_per_point == 0)
      points.emplace_back();
    const Index row = sorted[k].item;
    Point& point = points.back();
    const double gap = values[row] - point.mean;
    point.mean += gap / ++point.count;
    point.time += (times[row] - point.time) / point.count;
    scatter += gap * (values[row] - point.mean);
    point_of[row] = std::ssize(points) - 1;
    ++rows;
  }
}

// A drifting series has more power at low frequencies, so a peak is measured against the median of
// its surroundings. Chance exceeds k times the median once in 2^k.
std::optional<double> find_period(const Series& series) {
  constexpr double least_turns = 4;
  constexpr Index per_turn = 4;
  constexpr double least_prominence = 30;
  const Index count = per_turn * (std::ssize(series.points) / 2 - static_cast<Index>(least_turns));
  if (count < 12 * per_turn) return std::nullopt;
  const std::vector<double> powers = periodogram(series, least_turns, 1.0 / per_turn, count);
  Index peak = -1;
  for (Index k = 1; k + 1 < count; ++k) {
    if (powers[k] < std::max(powers[k - 1], powers[k + 1]) ||
        (peak >= 0 && powers[k] < powers[peak]))
      continue;
    const Index reach = std::clamp(k, 4 * per_turn, 24 * per_turn);
    std::vector around(powers.begin() + std::max<Index>(k - reach, 0),
                       powers.begin() + std::min(k + reach, count));
    const auto middle = around.begin() + std::ssize(around) / 2;
    std::ranges::nth_element(around, middle);
    // The median of few values is itself unsure.
    if (powers[k] >
        least_prominence * (1 + 12.0 * per_turn / static_cast<double>(around.size())) * *middle)
      peak = k;
  }
  if (peak < 0) return std::nullopt;
  constexpr Index fine_steps = 128;
  const double first = least_turns + static_cast<double>(peak - 1) / per_turn;
  const double step = 2.0 / per_turn / fine_steps;
  const std::vector<double> fine = periodogram(series, first, step, fine_steps);
  const double turns =
      first + step * static_cast<double>(std::ranges::max_element(fine) - fine.begin());
  return (series.points.back().time - series.points.front().time) / turns;
}

}  // namespace posterity
