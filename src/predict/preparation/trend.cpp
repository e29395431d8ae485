#include "predict/preparation/trend.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/context.h"
#include "base/eigen.h"
#include "predict/archive.h"
#include "predict/preparation/series.h"

namespace posterity {
namespace {

constexpr Index max_trend_points = 1500;
constexpr Index least_trend_points = 8;
/// Nats by which a moving level must beat a constant.
constexpr double least_trend_gain = 2;
/// A level whose variance is under this share of the noise's moves no interval by more than 5%.
constexpr double least_material_share = 0.1;

/// The line, its slope and the deviation. The level is the first plus the last.
struct TrendState {
  Eigen::Vector3d mean = Eigen::Vector3d::Zero();
  Eigen::Matrix3d covariance = Eigen::Matrix3d::Zero();

  [[nodiscard]] double level() const { return mean[0] + mean[2]; }
  [[nodiscard]] Eigen::Vector3d with_level() const { return covariance.col(0) + covariance.col(2); }
  [[nodiscard]] double variance() const { return std::max(with_level()[0] + with_level()[2], 0.0); }
};

Eigen::Matrix3d transition(const TrendSettings& settings, double step) {
  Eigen::Matrix3d move = Eigen::Matrix3d::Identity();
  move(0, 1) = step;
  if (settings.reversion > 0) move(2, 2) = std::exp(-settings.reversion * step);
  return move;
}

/// The variance that the deviation gains in a step.
double walked(const TrendSettings& settings, double step) {
  const double rate = 2 * settings.reversion;
  return settings.level_walk * (rate > 0 ? -std::expm1(-rate * step) / rate : step);
}

void advance(const TrendSettings& settings, double step, TrendState& state) {
  const Eigen::Matrix3d move = transition(settings, step);
  state.mean = move * state.mean;
  state.covariance = move * state.covariance * move.transpose();
  const double gained = settings.slope_walk * step;
  state.covariance(0, 0) += gained * step * step / 3;
  state.covariance(0, 1) += gained * step / 2;
  state.covariance(1, 0) += gained * step / 2;
  state.covariance(1, 1) += gained;
  state.covariance(2, 2) += walked(settings, step);
}

/// What the filter made of one point.
struct Innovation {
  double error = 0;
  double variance = 0;
  Eigen::Vector3d gain;
};

/// Returns the log likelihood, up to a constant, and leaves the state at the last point.
double filter(const Series& series, const TrendSettings& settings, TrendState& state,
              std::vector<Innovation>* innovations = nullptr) {
  constexpr double vague = 25;
  state = {};
  state.covariance.diagonal() << vague, settings.slope_variance,
      settings.reversion > 0 ? walked(settings, HUGE_VAL) : 0;
  double deviance =
      series.scatter / settings.noise +
      (series.rows - static_cast<double>(series.points.size())) * std::log(settings.noise);
  double last = series.points.front().time;
  for (const auto& [time, mean, count] : series.points) {
    advance(settings, time - std::exchange(last, time), state);
    const double error = mean - state.level();
    const double variance = state.variance() + settings.noise / count;
    const Eigen::Vector3d gain = state.with_level() / variance;
    state.mean += error * gain;
    state.covariance -= variance * gain * gain.transpose();
    deviance += error * error / variance + std::log(variance);
    if (innovations != nullptr) innovations->push_back({error, variance, gain});
  }
  return -deviance / 2;
}

/// A compass search over the logarithms of the settings that are not 0. Returns the log likelihood.
double climb_likelihood(const Series& series, TrendSettings& settings) {
  constexpr double least = 1e-9;
  constexpr double most = 1e6;
  TrendState state;
  double best = filter(series, settings, state);
  for (const double factor : {8.0, 3.0, 3.0, 1.6, 1.6, 1.2, 1.06}) {
    Context::poll();
    for (const auto setting : {&TrendSettings::noise, &TrendSettings::level_walk,
                               &TrendSettings::slope_walk, &TrendSettings::reversion}) {
      for (const double change : {1 / factor, factor}) {
        while (true) {
          TrendSettings trial = settings;
          trial.*setting *= change;
          if (trial.*setting < least || trial.*setting > most) break;
          const double found = filter(series, trial, state);
          if (!(found > best + 0.01)) break;
          best = found;
          settings = trial;
        }
      }
    }
  }
  return best;
}

struct ChosenSettings {
  TrendSettings settings;
  double log_likelihood = 0;
  double gain = 0;  ///< Over a constant.
};

ChosenSettings choose_settings(const Series& series) {
  TrendSettings constant;
  const double flat = climb_likelihood(series, constant);
  ChosenSettings best{.gain = -HUGE_VAL};
  const auto offer = [&](TrendSettings settings, double penalty) {
    const double found = climb_likelihood(series, settings);
    if (found - penalty - flat > best.gain) best = {settings, found, found - penalty - flat};
  };
  constexpr double slope = 9;  // A line may cross a few spreads in the span.
  offer({.noise = 0.3, .slope_variance = slope}, 0);
  offer({.noise = 0.1, .slope_variance = slope, .level_walk = 1}, 1);
  offer({.noise = 0.1, .slope_variance = slope, .slope_walk = 10, .level_walk = 0.3}, 3);
  // A random walk seems to revert by up to this much (Dickey and Fuller's test), and to believe it
  // would make far forecasts much too sure.
  offer({.noise = 0.1, .slope_variance = slope, .level_walk = 10, .reversion = 30}, 8);
  return best;
}

/// The level at a position outside 0 to 1, from the stored state at the nearer end.
TrendState forecast(const TrendSettings& settings, const std::array<Trend::End, 2>& ends,
                    double position) {
  constexpr double max_spans = 1e4;  // Keeps the variances finite.
  const Trend::End& end = ends[position > 0 ? 1 : 0];
  TrendState state{Eigen::Vector3d(end.data()), Eigen::Matrix3d(&end[3])};
  advance(settings, std::min(position > 0 ? position - 1 : -position, max_spans), state);
  return state;
}

}  // namespace

// The backward pass is de Jong's: a point's left-out error is u / d, with variance 1 / d.
Trend::Trend(std::span<const double> times, std::span<const double> values, Findings& findings) {
  findings = {.left_out = std::vector<double>(values.size())};
  Series series(times, values, max_trend_points);
  std::vector<Series::Point>& points = series.points;
  if (std::ssize(points) < least_trend_points) return;
  double centre = 0;
  for (const Series::Point& point : points) centre += point.mean * point.count / series.rows;
  double square = series.scatter;
  for (const Series::Point& point : points)
    square += point.count * std::pow(point.mean - centre, 2);
  if (!std::isnormal(square) || !std::isnormal(points.back().time - points.front().time)) return;
  start_ = points.front().time;
  span_ = points.back().time - start_;
  unit_ = std::sqrt(square / series.rows);
  series.scatter /= unit_ * unit_;
  for (Series::Point& point : points) {
    point = {position(point.time), (point.mean - centre) / unit_, point.count};
    positions_.push_back(point.time);
  }
  const ChosenSettings chosen = choose_settings(series);
  settings_ = chosen.settings;
  findings.log_likelihood = chosen.log_likelihood - series.rows * std::log(unit_);
  findings.is_fitted = true;
  findings.is_significant = chosen.gain > least_trend_gain;

  const auto keep = [](const TrendState& state, End& end) {
    std::copy_n(state.covariance.data(), 9, std::copy_n(state.mean.data(), 3, end.begin()));
  };
  TrendState state;
  std::vector<Innovation> innovations;
  filter(series, settings_, state, &innovations);
  keep(state, ends_[1]);
  const Index count = std::ssize(points);
  levels_.resize(count);
  std::vector<double> others(count);  // The level as the other points have it,
  std::vector<double> doubts(count);  // and its variance.
  const Eigen::Vector3d reads(1, 0, 1);
  Eigen::Vector3d pull = Eigen::Vector3d::Zero();
  Eigen::Matrix3d information = Eigen::Matrix3d::Zero();
  for (Index k = count; k-- > 0;) {
    const auto& [error, variance, own_gain] = innovations[k];
    const Eigen::Matrix3d move =
        transition(settings_, k + 1 < count ? points[k + 1].time - points[k].time : 0);
    const Eigen::Vector3d gain = move * own_gain;
    const double u = error / variance - gain.dot(pull);
    const double d = 1 / variance + gain.dot(information * gain);
    const double noise = settings_.noise / points[k].count;
    levels_[k] = points[k].mean - noise * u;
    others[k] = points[k].mean - u / d;
    doubts[k] = std::max(1 / d - noise, 1e-12);
    const Eigen::Matrix3d carried = move - gain * reads.transpose();
    pull = reads * u + move.transpose() * pull;
    information =
        reads * reads.transpose() / variance + carried.transpose() * information * carried;
  }
  double moved = 0;
  for (Index i = 0; i < std::ssize(values); ++i) {
    const Index k = series.point_of[i];
    if (k < 0) continue;
    const double sum = points[k].mean * points[k].count - (values[i] - centre) / unit_;
    const double precision = 1 / doubts[k] + (points[k].count - 1) / settings_.noise;
    const double level =
        (others[k] / doubts[k] + (points[k].count > 1 ? sum : 0) / settings_.noise) / precision;
    findings.left_out[i] = unit_ * level;
    left_out_variance_ += 1 / precision / series.rows;
    moved += level * level / series.rows;
  }
  findings.is_material = findings.is_significant && moved > least_material_share * settings_.noise;

  std::ranges::reverse(points);
  for (Series::Point& point : points) point.time = 1 - point.time;
  filter(series, settings_, state);
  keep(state, ends_[0]);
}

double Trend::level(double time) const {
  const double at = position(time);
  if (levels_.empty() || std::isnan(at)) return 0;
  if (at <= 0 || at >= 1) return unit_ * forecast(settings_, ends_, at).level();
  const Index k = std::ranges::upper_bound(positions_, at) - positions_.begin();
  return unit_ * std::lerp(levels_[k - 1], levels_[k],
                           (at - positions_[k - 1]) / (positions_[k] - positions_[k - 1]));
}

// Between two known times the deviation is a bridge, tied at both ends.
double Trend::added_variance(double time) const {
  const double at = position(time);
  if (levels_.empty() || std::isnan(at)) return 0;
  double variance = 0;
  if (at <= 0 || at >= 1) {
    variance = forecast(settings_, ends_, at).variance();
  } else {
    const auto after = std::ranges::upper_bound(positions_, at);
    const double gap = *after - *(after - 1);
    const double step = (*after - at) * (at - *(after - 1)) / gap;
    variance = walked(settings_, step) + settings_.slope_walk * step * step * gap / 3;
  }
  return unit_ * unit_ * std::max(variance - left_out_variance_, 0.0);
}

double Trend::correlation(double first, double second) const {
  double near = position(first);
  double far = position(second);
  if (levels_.empty() || !((near >= 1 && far >= 1) || (near <= 0 && far <= 0))) return 0;
  if (std::abs(near) > std::abs(far)) std::swap(near, far);
  const TrendState state = forecast(settings_, ends_, near);
  const Eigen::Vector3d shared = transition(settings_, std::abs(far - near)) * state.with_level();
  const double scale = std::sqrt(state.variance() * forecast(settings_, ends_, far).variance());
  return scale > 0 ? std::clamp((shared[0] + shared[2]) / scale, -1.0, 1.0) : 0;
}

void Trend::store(Archive& archive) {
  archive(start_, span_, unit_, settings_.noise, settings_.slope_variance, settings_.slope_walk,
          settings_.level_walk, settings_.reversion, positions_, levels_, left_out_variance_,
          ends_);
  archive.require(span_ > 0 && positions_.size() == levels_.size() &&
                      std::ranges::is_sorted(positions_) &&
                      (levels_.empty() || (positions_.front() == 0 && positions_.back() == 1)),
                  "trend");
}

}  // namespace posterity
