#include "predict/preparation/calendar.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>

#include "base/radix_sort.h"
#include "predict/archive.h"

namespace posterity {
namespace {

constexpr double day = 86'400;
constexpr double year = 365.2425 * day;

}  // namespace

double TimeFeature::operator()(double time) const {
  constexpr double max_days = 1e7;  // The years that std::chrono takes.
  if (!(std::abs(time) < max_days * day)) return NAN;
  const double turns = time / period - std::floor(time / period);
  if (kind == phase) return turns;
  if (kind == sine) return std::sin(2 * std::numbers::pi * turns);
  if (kind == cosine) return std::cos(2 * std::numbers::pi * turns);
  const std::chrono::sys_days days{std::chrono::days(static_cast<int>(std::floor(time / day)))};
  if (kind == weekday) return std::chrono::weekday(days).iso_encoding() - 1;
  const std::chrono::year_month_day date(days);
  return kind == month ? static_cast<unsigned>(date.month()) - 1
                       : static_cast<unsigned>(date.day());
}

void TimeFeature::store(Archive& archive) {
  archive(column, kind, period);
  archive.require(kind <= month && period > 1e-9, "calendar");
}

std::vector<TimeFeature> cycle_features(Index column, double period) {
  return {{column, TimeFeature::phase, period},
          {column, TimeFeature::sine, period},
          {column, TimeFeature::cosine, period},
          {column, TimeFeature::sine, period / 2},
          {column, TimeFeature::cosine, period / 2}};
}

std::vector<TimeFeature> calendar_features(MatrixView inputs, Index column) {
  std::vector<double> steps;
  const std::vector<Keyed> sorted = sorted_column(inputs, column);
  for (Index k = 1; k < std::ssize(sorted); ++k) {
    const double step = from_order_key(sorted[k].key) - from_order_key(sorted[k - 1].key);
    if (step > 0) steps.push_back(step);
  }
  if (steps.empty()) return {};
  const double span = from_order_key(sorted.back().key) - from_order_key(sorted.front().key);
  const double finest = std::ranges::min(steps);
  const auto varies = [&](TimeFeature feature) {
    const double first = feature(from_order_key(sorted[0].key));
    return std::ranges::any_of(sorted, [&](Keyed cell) {
      return std::abs(feature(from_order_key(cell.key)) - first) > 1e-6;
    });
  };
  // A cycle must come round again, by half at least.
  const auto recurs = [&](double period) { return span >= 1.5 * period; };
  std::vector<TimeFeature> features;
  const auto add_cycle = [&](double period) {
    std::ranges::copy(cycle_features(column, period), std::back_inserter(features));
  };
  if (recurs(day) && varies({column, TimeFeature::phase, day})) add_cycle(day);
  if (recurs(7 * day) && finest < 6 * day) features.push_back({column, TimeFeature::weekday});
  if (recurs(year / 6) && finest < 20 * day)
    features.push_back({column, TimeFeature::day_of_month});
  if (!recurs(year) || finest > year * 0.9) return features;
  if (finest < 20 * day) {
    add_cycle(year);
  } else {
    features.insert(features.end(), {{column, TimeFeature::month},
                                     {column, TimeFeature::sine, year},
                                     {column, TimeFeature::cosine, year}});
  }
  return features;
}

}  // namespace posterity
