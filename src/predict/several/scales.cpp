#include "predict/several/scales.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "predict/rows.h"
#include "predict/support.h"

namespace posterity {
namespace {

/// A warp bends relations that were linear, so it must gain this much log likelihood a row.
constexpr double least_warp_gain = 0.12;
/// A tail that thins out may go on for this share of the known range.
constexpr double tail_room = 0.5;
/// A target with at most this many values, each used three times on average, takes no others.
constexpr Index most_listed_values = 30;
constexpr double day_seconds = 86'400;
/// In standard deviations. It keeps a wild input finite in single precision, squared.
constexpr double feature_limit = 30;

template <class Map>
Units moments_of(std::span<const double> values, const Map& map) {
  double mean = 0;
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    const double x = map(value);
    const double gap = x - mean;
    mean += gap / ++count;
    squares += gap * (x - mean);
  }
  return {mean, std::max(std::sqrt(squares / count), 1e-12)};
}

// Where the density ends in a cliff, the outermost values lie as close together as the next ones
// do. In a normal tail they lie four times as far apart or more.
bool ends_in_cliff(double outermost, double inner, double innermost) {
  return std::abs(outermost - inner) < 2.2 * std::abs(inner - innermost);
}

/// The cycles that the rising times cover twice, and whose phases they tell apart.
void add_calendar(Index input, std::span<const double> times, std::vector<InputFeature>& features) {
  using enum InputFeature::Kind;
  const double span = times.back() - times.front();
  for (int day = 0; day < 7 && span >= 14 * day_seconds; ++day)
    features.push_back({input, weekday, {}, static_cast<double>(day), 1.0 / 7});
  for (const double period : {day_seconds / 2, day_seconds, 365.25 * day_seconds}) {
    const auto is_in_step = [&](double time) {
      return std::fmod(time - times.front(), period) == 0;
    };
    if (span < 2 * period || std::ranges::all_of(times, is_in_step)) continue;
    for (const double phase : {0.25, 0.5}) features.push_back({input, cycle, {}, period, phase});
  }
}

}  // namespace

Standardiser::Standardiser(std::span<const double> sorted) : units_(Units::of(sorted)) {
  const auto in_units = [](std::span<const double> values, Units units) {
    std::vector<double> scaled(values.size());
    std::ranges::transform(values, scaled.begin(), units);
    return scaled;
  };
  const std::vector<double> scaled = in_units(sorted, units_);
  moments_ = moments_of(scaled, std::identity());
  double best = least_warp_gain + 2 / static_cast<double>(sorted.size()) -
                std::log(moments_.spread) - std::log(units_.spread);
  constexpr Index most_tried = 4000;
  std::vector<double> some;
  for (Index i = 0; i < std::ssize(sorted); i += 1 + std::ssize(sorted) / most_tried)
    some.push_back(sorted[i]);
  const auto offer = [&](Units units, Warp warp) {
    const std::vector<double> tried = in_units(some, units);
    const double score = mean_log_derivative(warp, tried) -
                         std::log(moments_of(tried, warp).spread) - std::log(units.spread);
    if (score > best && tried.front() < tried.back()) best = score, units_ = units, warp_ = warp;
  };
  const Units bulk = units_;
  for (const Warp& warp : candidate_warps(scaled)) offer(bulk, warp);
  // A logarithm, for positive values that span many powers of ten. `Units` reach 1e12.
  if (sorted.front() > 0) offer({0, std::max(sorted.front() / 10, sorted.back() / 1e12)}, {0, 1});
  if (warp_) moments_ = moments_of(in_units(sorted, units_), *warp_);
}

double Standardiser::operator()(double x) const {
  return moments_(warp_ ? (*warp_)(units_(x)) : units_(x));
}

double Standardiser::inverse(double z) const {
  const double x = moments_.centre + moments_.spread * z;
  return units_.centre + units_.spread * (warp_ ? warp_->inverse(x) : x);
}

void Standardiser::store(Archive& archive) { archive(units_, warp_, moments_); }

BoundedScale::BoundedScale(std::vector<double> values) {
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  std::vector<double> distinct;
  std::ranges::unique_copy(values, std::back_inserter(distinct));
  const Support support(values);
  least_ = values.front();
  most_ = values.back();
  // Values such as 1, 10 and 100 lie on a grid, but leave most of it empty.
  const bool fills_grid = most_ - least_ < 2 * support.step * static_cast<double>(distinct.size());
  is_all_atoms_ = !fills_grid && std::ssize(distinct) <= most_listed_values &&
                  3 * distinct.size() <= values.size();
  if (is_all_atoms_) {
    constexpr double uniform_range = 3.4641;  // That of a uniform distribution with variance 1.
    for (const double value : distinct)
      atoms_.emplace_back(value, uniform_range / static_cast<double>(distinct.size()));
    low_ = -uniform_range / 2;
    high_ = uniform_range / 2;
    return;
  }
  step_ = support.step;
  origin_ = support.origin;
  if (step_ == 0) {
    constexpr double bulk = 2.5;  // A mass of this width is as dense as a normal's mode.
    for (const double value : support.point_masses) {
      const auto rows = static_cast<double>(std::ranges::equal_range(values, value).size());
      atoms_.emplace_back(value, bulk * rows / count);
    }
  }
  for (auto run = values.begin(); step_ > 0 && run != values.end();) {
    const auto end = std::upper_bound(run, values.end(), *run);
    const auto rows = static_cast<double>(end - run);
    for (Index k = 0; run != end; ++run, ++k)
      *run += step_ * ((static_cast<double>(k) + 0.5) / rows - 0.5);
  }
  standard_ = Standardiser(values);
  set_bounds(values, support.low.value, support.high.value);
}

void BoundedScale::set_bounds(std::span<const double> sorted, double floor, double ceiling) {
  const Index last = std::ssize(sorted) - 1;
  const Index few = std::min<Index>(std::lround(2 * std::sqrt(last)), last / 3);
  const auto at = [&](Index k) { return standard_(sorted[k]); };
  const double room = tail_room * (at(last) - at(0));
  constexpr double largest = std::numeric_limits<double>::max();
  if (!ends_in_cliff(at(0), at(few), at(2 * few)))
    least_ = std::clamp(standard_.inverse(at(0) - room), std::max(floor, -largest), least_);
  if (!ends_in_cliff(at(last), at(last - few), at(last - 2 * few)))
    most_ = std::clamp(standard_.inverse(at(last) + room), most_, std::min(ceiling, largest));
  if (step_ > 0) {
    const auto steps = [&](double from, double to) {
      return step_ * std::floor((to - from) / step_);
    };
    const double first = origin_ + step_ * std::round((sorted.front() - origin_) / step_);
    const double final = origin_ + step_ * std::round((sorted.back() - origin_) / step_);
    if (least_ < first - step_ / 2) least_ = std::max(floor, first - steps(least_, first));
    if (most_ > final + step_ / 2) most_ = std::min(ceiling, final + steps(final, most_));
  }
  low_ = place(least_, 0);
  high_ = place(most_, 1);
}

double BoundedScale::place(double y, double level) const {
  double z = is_all_atoms_ ? low_ : standard_(y + step_ * (level - 0.5));
  for (const auto& [value, width] : atoms_) z += y > value ? width : y == value ? level * width : 0;
  return z;
}

double BoundedScale::inverse(double z) const {
  for (const auto& [value, width] : atoms_) {
    const double start = is_all_atoms_ ? low_ : standard_(value);
    if (z < start && !is_all_atoms_) break;
    if (z <= start + width) return value;
    z -= width;
  }
  if (is_all_atoms_) return most_;
  Support steps;
  steps.origin = origin_;
  steps.step = step_;
  return std::clamp(steps.nearest(standard_.inverse(z)), least_, most_);
}

void BoundedScale::store(Archive& archive) {
  archive(standard_, origin_, step_, atoms_, is_all_atoms_, least_, most_, low_, high_);
  archive.require(least_ <= most_ && low_ < high_ && step_ >= 0, "scales");
}

double InputFeature::operator()(double cell) const {
  if (kind == Kind::number)
    return std::isnan(cell) ? 0 : std::clamp(standard(cell), -feature_limit, feature_limit);
  if (kind > Kind::gap && std::isnan(cell)) return 0;
  if (kind == Kind::cycle)
    return std::numbers::sqrt2 *
           std::sin(2 * std::numbers::pi * (std::fmod(cell, level) / level + share));
  if (kind == Kind::weekday)
    cell = std::floor(cell / day_seconds) - 7 * std::floor(cell / (7 * day_seconds));
  const bool is_set = kind == Kind::gap ? std::isnan(cell) : cell == level;
  // A rare indicator is not stretched to a variance of 1, which would make its rows outliers.
  return ((is_set ? 1 : 0) - share) / std::max(std::sqrt(share * (1 - share)), 0.3);
}

void InputFeature::store(Archive& archive) {
  archive(input, kind, standard, level, share);
  archive.require(
      kind <= Kind::cycle && (kind != Kind::cycle || level >= 1) && share > 0 && share < 1,
      "features");
}

std::vector<InputFeature> input_features(const JointData& known, std::span<const Index> absent) {
  std::vector<InputFeature> features;
  const Index rows = known.inputs.rows();
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    if (std::ranges::binary_search(absent, j)) continue;
    const auto indicate = [&](InputFeature::Kind kind, double level, Index count) {
      const double share = static_cast<double>(count) / static_cast<double>(rows);
      if (count > 0 && count < rows) features.push_back({j, kind, {}, level, share});
    };
    const std::vector<double> cells = sorted_cells(known.inputs, j);
    indicate(InputFeature::Kind::gap, 0, rows - std::ssize(cells));
    if (cells.empty() || cells.front() == cells.back()) continue;
    if (!known.input_variables[j].is_category()) {
      features.push_back({.input = j, .standard = Standardiser(cells)});
      if (known.input_variables[j].is_time) add_calendar(j, cells, features);
      continue;
    }
    std::vector<std::pair<Index, double>> levels;
    for (auto run = cells.begin(); run != cells.end(); run += levels.back().first)
      levels.emplace_back(std::upper_bound(run, cells.end(), *run) - run, *run);
    std::ranges::sort(levels, std::greater());
    levels.resize(levels.size() == 2 ? 1 : std::min(most_indicators, std::ssize(levels)));
    for (const auto& [count, level] : levels) indicate(InputFeature::Kind::level, level, count);
  }
  return features;
}

Matrix feature_values(std::span<const InputFeature> features, MatrixView inputs) {
  Matrix values(inputs.rows(), std::ssize(features));
  for (Index i = 0; i < inputs.rows(); ++i) {
    for (Index f = 0; f < values.cols(); ++f)
      values(i, f) = features[f](inputs(i, features[f].input));
  }
  return values;
}

}  // namespace posterity
