#include "predict/preparation/timeline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

#include "base/context.h"
#include "base/radix_sort.h"
#include "base/text.h"
#include "predict/archive.h"
#include "predict/learners/coded_targets.h"
#include "predict/preparation/pilot.h"
#include "predict/preparation/series.h"
#include "predict/rows.h"
#include "table/names.h"

namespace posterity {
namespace {

constexpr int max_cycles = 2;
constexpr Index max_cycle_points = 3000;
/// A series needs this many rows, on average, for a trend of its own.
constexpr Index least_series_rows = 16;

/// What the other inputs and the calendar leave of some values.
std::vector<double> left_to_time(const DataSet& table, std::span<const double> values,
                                 Index clock) {
  const Index rows = std::ssize(values);
  double mean = 0;
  double spread = 1e-300;
  for (const double value : values) mean += value / static_cast<double>(rows);
  for (const double value : values) spread += std::abs(value - mean) / static_cast<double>(rows);
  Panel standard(1, rows);
  for (Index i = 0; i < rows; ++i) standard[0][i] = static_cast<float>((values[i] - mean) / spread);
  const Panel residuals = pilot_residuals(table, std::move(standard), clock);
  std::vector<double> left(rows);
  for (Index i = 0; i < rows; ++i) left[i] = spread * residuals[0][i];
  return left;
}

/// The target's own scale, and the logarithm if no target is negative. Zeros are lifted by the
/// least positive value.
std::vector<TrendScale> trend_scales(std::vector<double> targets) {
  std::ranges::sort(targets);
  std::vector<TrendScale> scales{{Units::of(targets)}};
  if (targets.front() < 0) return scales;
  const double lift = targets.front() > 0 ? 0 : *std::ranges::upper_bound(targets, 0.0);
  TrendScale logarithm{{-lift, targets[targets.size() / 2] + lift}, true};
  constexpr double most_growth = 7;  // A thousandfold.
  logarithm.top = logarithm(targets.back()) + most_growth;
  if (std::isfinite(logarithm.top + logarithm(targets.front()))) scales.push_back(logarithm);
  return scales;
}

Index distinct_pairs(const DataSet& given, Index a, Index b) {
  std::unordered_set<std::uint64_t> seen;
  for (Index i = 0; i < given.inputs.rows(); ++i)
    seen.insert(hash_of_cells(std::array{given.inputs(i, a), given.inputs(i, b)}));
  return std::ssize(seen);
}

/// The category that best tells apart the rows of one time, if any does much to.
std::optional<Index> series_column(const DataSet& given, Index clock) {
  const Index rows = given.inputs.rows();
  std::optional<Index> best;
  Index most = distinct_pairs(given, clock, clock) * 3 / 2;
  for (Index j = 0; j < given.inputs.cols(); ++j) {
    if (!given.has_category(j) || distinct_pairs(given, j, j) * least_series_rows > rows) continue;
    if (const Index pairs = distinct_pairs(given, clock, j); pairs > most) most = pairs, best = j;
  }
  return best;
}

/// The values alone cannot tell weeks from doses, whose effect levels off where a trend goes on.
bool names_steps_of_time(std::string_view name) {
  constexpr std::string_view times =
      "time timestep timestamp date step period second minute hour day week month quarter year";
  std::vector<std::string> words = words_of(name.substr(0, name.find_first_of("([")));
  if (words.empty() || name.find('/') != name.npos || has_one_of(words, "per")) return false;
  if (words.size() > 1 && is_one_of(words.back(), "no nr num number index idx id s"))
    words.pop_back();
  const auto is_time_with = [&](std::string_view word, std::string_view ending) {
    return word.ends_with(ending) && is_one_of(word.substr(0, word.size() - ending.size()), times);
  };
  // "days_since_start" counts time, and "sick_days" is an amount.
  const bool may_be_plural = words.size() == 1 || has_one_of(words, "since after from elapsed");
  return is_time_with(words.back(), "") || is_time_with(words.back(), "no") ||
         is_time_with(words.back(), "num") ||
         (may_be_plural && (words[0] == "t" || is_time_with(words[0], "s")));
}

/// Whether a column numbers the rows in turn, as weeks or years do: it is named so, and has most
/// whole numbers of its range, each once in the table or in every series.
bool is_counter(const DataSet& given, Index column) {
  constexpr double least_steps = 20;
  constexpr double least_share = 0.6;  // A fold of a series with a few gaps has more.
  if (given.has_category(column) || given.names.empty()) return false;
  if (!names_steps_of_time(given.names[column])) return false;
  double first = HUGE_VAL;
  double last = -HUGE_VAL;
  for (Index i = 0; i < given.inputs.rows(); ++i) {
    const double value = given.inputs(i, column);
    if (value != std::floor(value)) return false;
    first = std::min(first, value);
    last = std::max(last, value);
  }
  const Index rows = given.inputs.rows();
  if (last - first < least_steps || least_share * (last - first) > rows) return false;
  const Index steps = distinct_pairs(given, column, column);
  if (steps < least_share * (last - first)) return false;
  if (steps == rows) return true;
  const std::optional<Index> series = series_column(given, column);
  return series && distinct_pairs(given, column, *series) == rows;
}

}  // namespace

double TrendScale::operator()(double y) const {
  return is_logarithm ? std::log(units(y)) : units(y);
}

double TrendScale::undo(double z) const {
  if (!is_logarithm) return z;
  return z <= top ? std::exp(z) : std::exp(top) * (1 + z - top);
}

void TrendScale::store(Archive& archive) { archive(units, is_logarithm, top); }

Timeline::Timeline(DataSet& known) {
  const bool counts = known.num_classes == 0 && std::ranges::count(known.is_time, true) == 0;
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    if (counts ? !is_counter(known, j) : !known.has_time(j)) continue;
    const std::vector<Keyed> sorted = sorted_column(known.inputs, j);
    if (sorted.empty()) continue;
    ranges_.push_back({j, from_order_key(sorted.front().key), from_order_key(sorted.back().key)});
    if (!counts)
      std::ranges::copy(calendar_features(known.inputs, j), std::back_inserter(features_));
  }
  if (counts && ranges_.size() > 1) ranges_.clear();  // Neither need be the clock.
  if (ranges_.empty()) return;
  std::vector<double> detrended;
  if (known.num_classes == 0) {
    const Panel targets = CodedTargets(known, most_normal_scale(known)).outputs();
    choose_clock(known, targets);
    find_cycles(known, targets);
    detrended = find_trend(known);
  }
  if (counts && !scale_ && features_.empty()) {  // It is a number like any other.
    ranges_.clear();
    return;
  }
  known = expanded(known);
  if (scale_) known.targets = std::move(detrended);
}

DataSet Timeline::expanded(const DataSet& given) const {
  DataSet table{apply(given.inputs), given.targets, given.num_classes, given.is_category};
  table.weights = given.weights;
  table.groups = given.groups;
  table.is_category.resize(given.inputs.cols());
  for (const TimeFeature& feature : features_) table.is_category.push_back(feature.is_category());
  return table;
}

// Of several times, such as a birthday and the day of an order, the one with the largest effect.
void Timeline::choose_clock(const DataSet& given, const Panel& targets) {
  clock_ = ranges_[0].column;
  if (ranges_.size() == 1) return;
  const DataSet table = expanded(given);
  float largest = 0;
  for (const Range& range : ranges_) {
    const Panel left = pilot_residuals(table, targets, range.column);
    if (const float size = row_products(left, left)[0]; size > largest)
      largest = size, clock_ = range.column;
  }
}

void Timeline::find_cycles(const DataSet& given, const Panel& targets) {
  const std::vector<double> times = column_cells(given.inputs, clock_);
  for (int cycle = 0; cycle < max_cycles; ++cycle) {
    const Panel left = pilot_residuals(expanded(given), targets);
    const std::vector<double> values(left[0], left[0] + left.cols());
    const std::optional<double> period = find_period(Series(times, values, max_cycle_points));
    if (!period) return;
    std::ranges::copy(cycle_features(clock_, *period), std::back_inserter(features_));
  }
}

std::vector<double> Timeline::find_trend(const DataSet& given) {
  const DataSet table = expanded(given);
  const std::vector<double> times = column_cells(given.inputs, clock_);
  Trend::Findings best{.log_likelihood = -HUGE_VAL};
  std::vector<double> targets;
  std::vector<double> residuals;
  for (const TrendScale& scale : trend_scales(given.targets)) {
    std::vector<double> values;
    double log_derivative = 0;
    for (Index i = 0; i < std::ssize(times); ++i) {
      values.push_back(scale(given.targets[i]));
      if (std::isnan(times[i])) continue;
      log_derivative -= std::log(scale.units.spread) + (scale.is_logarithm ? values.back() : 0);
    }
    std::vector<double> left = left_to_time(table, values, clock_);
    Trend::Findings findings;
    Trend trend(times, left, findings);
    // Growth by a steady factor is the bolder forecast, so it needs evidence.
    constexpr double logarithm_penalty = 3;
    findings.log_likelihood += log_derivative - (scale.is_logarithm ? logarithm_penalty : 0);
    if (scale_ && (!findings.is_fitted || findings.log_likelihood <= best.log_likelihood)) continue;
    best = std::move(findings);
    scale_ = scale;
    trend_ = std::move(trend);
    targets = std::move(values);
    residuals = std::move(left);
  }
  std::vector<double> levels = best.left_out;
  find_series_trends(given, residuals, levels);
  for (Index i = 0; i < std::ssize(targets); ++i) targets[i] -= levels[i];
  if ((!best.is_material && series_.empty()) ||
      std::ranges::min(targets) == std::ranges::max(targets)) {
    scale_.reset();
    trend_ = {};
    series_.clear();
    // Too few times for a trend may still differ, and so may those of a trend too slight to carry
    // on.
    if (best.is_significant || !best.is_fitted) return {};
  }
  // The time itself lets other inputs' effects change with it. But the fits would also learn from
  // it a cycle that comes round only a few times, which the calendar alone can carry on.
  constexpr double few_turns = 20;
  Range& range = *std::ranges::find(ranges_, clock_, &Range::column);
  const auto is_slow = [&](const TimeFeature& feature) {
    return feature.column == clock_ && few_turns * feature.period > range.last - range.first;
  };
  const bool is_lone_time = given.inputs.cols() == 1 && given.has_time(clock_);
  if (is_lone_time || std::ranges::any_of(features_, is_slow)) range.first = range.last;
  return targets;
}

void Timeline::find_series_trends(const DataSet& given, std::span<const double> residuals,
                                  std::vector<double>& levels) {
  const std::optional<Index> column = series_column(given, clock_);
  if (!column) return;
  series_column_ = *column;
  std::map<double, std::vector<Index>> members;
  for (Index i = 0; i < given.inputs.rows(); ++i) {
    if (!std::isnan(given.inputs(i, *column))) members[given.inputs(i, *column)].push_back(i);
  }
  std::vector<std::pair<double, Trend>> found;
  std::vector<double> own_levels(levels.size());
  Index moving = 0;
  for (const auto& [code, rows] : members) {
    std::vector<double> times;
    std::vector<double> values;
    for (const Index i : rows) {
      times.push_back(given.inputs(i, clock_));
      values.push_back(residuals[i] - trend_.level(times.back()));
    }
    Trend::Findings findings;
    Trend trend(times, values, findings);
    if (!findings.is_material) continue;
    found.emplace_back(code, std::move(trend));
    moving += std::ssize(rows);
    for (Index k = 0; k < std::ssize(rows); ++k) own_levels[rows[k]] = findings.left_out[k];
  }
  // Among many series, chance alone sets a few moving.
  if (10 * moving < given.inputs.rows()) return;
  series_ = std::move(found);
  std::ranges::transform(levels, own_levels, levels.begin(), std::plus());
}

Matrix Timeline::apply(MatrixView inputs) const {
  Matrix all = widened(inputs, std::ssize(features_));
  for (Index i = 0; i < all.rows(); ++i) {
    for (const auto& [column, first, last] : ranges_)
      all(i, column) = std::clamp(inputs(i, column), first, last);
    for (Index k = 0; k < std::ssize(features_); ++k) {
      all(i, inputs.cols() + k) = features_[k](inputs(i, features_[k].column));
    }
  }
  return all;
}

const Trend* Timeline::series_trend(std::span<const double> row) const {
  const double code = row[series_column_];
  const auto found = std::ranges::lower_bound(series_, code, {}, &std::pair<double, Trend>::first);
  return found != series_.end() && found->first == code ? &found->second : nullptr;
}

Timeline::Shift Timeline::shift(std::span<const double> row) const {
  Shift sum;
  for (const Trend* trend : {&trend_, series_trend(row)}) {
    if (trend == nullptr) continue;
    sum.mean += trend->level(row[clock_]);
    sum.variance += trend->added_variance(row[clock_]);
  }
  return sum;
}

double Timeline::covariance(std::span<const double> first, std::span<const double> second) const {
  const double a = first[clock_];
  const double b = second[clock_];
  const auto shared = [&](const Trend& trend) {
    return trend.correlation(a, b) * std::sqrt(trend.added_variance(a) * trend.added_variance(b));
  };
  const Trend* own = series_trend(first);
  return shared(trend_) + (own != nullptr && own == series_trend(second) ? shared(*own) : 0);
}

void Timeline::Range::store(Archive& archive) { archive(column, first, last); }

void Timeline::store(Archive& archive, Index& columns) {
  archive(ranges_, features_, clock_, scale_, trend_, series_column_, series_);
  for (const Range& range : ranges_) {
    archive.require_index(range.column, columns, "times");
    archive.require(range.first <= range.last, "times");
  }
  for (const TimeFeature& feature : features_)
    archive.require_index(feature.column, columns, "times");
  for (const Index column : {clock_, series_column_})
    archive.require_index(column, columns, "times");
  columns += std::ssize(features_);
}

}  // namespace posterity
