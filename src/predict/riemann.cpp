#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/eigen.h"
#include "posterity/distribution.h"
#include "posterity/errors.h"
#include "predict/normal.h"

namespace posterity {
namespace {

constexpr double half_normal_median = 0.674489750196081743;
constexpr double half_normal_mean = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

// The distribution of start + direction * scale * |Z|.
struct Tail {
  double start;
  double direction;
  double scale;

  [[nodiscard]] double depth(double y) const { return direction * (y - start) / scale; }
  [[nodiscard]] double at(double z) const { return start + direction * scale * z; }
};

Tail left_tail(const Buckets& buckets) {
  return {buckets.borders()[1], -1, buckets.width(0) / half_normal_median};
}

Tail right_tail(const Buckets& buckets) {
  const Index last = buckets.size() - 1;
  return {buckets.borders()[last], 1, buckets.width(last) / half_normal_median};
}

template <class T>
auto as_array(const std::vector<T>& values) {
  return Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>>(values.data(), std::ssize(values));
}

}  // namespace

void check_quantile_level(double level) {
  if (level > 0 && level < 1) return;
  throw InputError(fmt::format("a quantile's level must lie between 0 and 1, found {}.", level));
}

Buckets::Buckets(std::vector<double> borders) : borders_(std::move(borders)) {
  if (size() < 3) {
    throw InputError(fmt::format("buckets need 4 or more borders, found {}.", borders_.size()));
  }
  for (Index i = 0; i < size(); ++i) {
    if (!(width(i) > 0) || std::isinf(width(i))) {
      throw InputError(fmt::format("bucket borders must be finite and rise, found {} and then {}.",
                                   borders_[i], borders_[i + 1]));
    }
    means_.push_back(std::midpoint(borders_[i], borders_[i + 1]));
    variances_.push_back(width(i) * width(i) / 12);
  }
  for (const Index i : {Index{0}, size() - 1}) {
    const Tail tail = i == 0 ? left_tail(*this) : right_tail(*this);
    means_[i] = tail.at(half_normal_mean);
    variances_[i] = tail.scale * tail.scale * (1 - half_normal_mean * half_normal_mean);
  }
}

Buckets Buckets::of_equal_mass(std::vector<double> values, int count) {
  if (count < 3) throw InputError(fmt::format("buckets must be 3 or more, found {}.", count));
  if (!as_array(values).allFinite()) throw InputError("buckets are made from finite values only.");
  std::ranges::sort(values);
  std::vector<double> borders;
  const auto add = [&](double border) {
    if (borders.empty() || border > borders.back()) borders.push_back(border);
  };
  if (!values.empty()) {
    add(values.front());
    for (Index i = 1; i < count; ++i) {
      const Index cut = i * std::ssize(values) / count;
      if (cut > 0) add(std::midpoint(values[cut - 1], values[cut]));
    }
    add(values.back());
  }
  if (borders.size() < 4) {
    throw InputError(fmt::format(
        "the {} values are too few or too much alike to fill three buckets.", values.size()));
  }
  return Buckets(std::move(borders));
}

Index Buckets::find(double y) const {
  const auto inner = borders_.begin() + 1;
  return std::lower_bound(inner, borders_.end() - 1, y) - inner;
}

double Buckets::log_shape(double y) const {
  const Index bucket = find(y);
  if (bucket > 0 && bucket < size() - 1) return -std::log(width(bucket));
  const Tail tail = bucket == 0 ? left_tail(*this) : right_tail(*this);
  const double z = tail.depth(y);
  return std::log(2 / tail.scale) - z * z / 2 - log_root_tau;
}

Riemann::Riemann(std::shared_ptr<const Buckets> buckets, std::vector<float> masses, double shift,
                 double scale)
    : buckets_(std::move(buckets)), masses_(std::move(masses)), shift_(shift), scale_(scale) {
  const Index size = std::ssize(masses_);
  if (!buckets_ || size != buckets_->size()) {
    throw InputError(fmt::format("a Riemann distribution has {} masses for {} buckets.", size,
                                 buckets_ ? buckets_->size() : 0));
  }
  if (!(scale > 0) || !std::isfinite(scale) || !std::isfinite(shift)) {
    throw InputError(fmt::format(
        "a Riemann distribution needs a finite shift and a positive scale, found {} and {}.", shift,
        scale));
  }
  for (Index run = 0; run < runs; ++run) {
    const auto edge = [&](Index i) { return masses_.begin() + std::min(i * run_length(), size); };
    before_[run + 1] = before_[run] + std::reduce(edge(run), edge(run + 1), 0.0,
                                                  [](double a, double b) { return a + b; });
  }
  if (!(total() > 0) || std::isinf(total()) || as_array(masses_).minCoeff() < 0) {
    throw InputError(
        "a Riemann distribution needs finite masses, none negative and some positive.");
  }
}

double Riemann::log_density(double y) const {
  const double z = (y - shift_) / scale_;
  return std::log(masses_[buckets_->find(z)] / total()) + buckets_->log_shape(z) - std::log(scale_);
}

double Riemann::cdf(double y) const {
  const double z = (y - shift_) / scale_;
  const Index bucket = buckets_->find(z);
  const double share = masses_[bucket] / total();
  if (bucket == 0) return 2 * share * normal_tail(left_tail(*buckets_).depth(z));
  if (bucket == buckets_->size() - 1) {
    return 1 - 2 * share * normal_tail(right_tail(*buckets_).depth(z));
  }
  const Index run = bucket / run_length();
  const double before =
      std::accumulate(masses_.begin() + run * run_length(), masses_.begin() + bucket, before_[run]);
  const double within = (z - buckets_->borders()[bucket]) / buckets_->width(bucket);
  return std::min(before / total() + share * within, 1.0);
}

double Riemann::quantile(double level) const {
  check_quantile_level(level);
  const double below = level * total();
  // The first run whose end reaches the level, and then the first such bucket that has mass.
  const auto ends = before_.begin() + 1;
  const auto is_short = [&](double end) { return end < below || end == 0; };
  const Index run = std::partition_point(ends, before_.end() - 1, is_short) - ends;
  const Index last = buckets_->size() - 1;
  Index bucket = 0;
  double rest = 0;
  double passed = before_[run];
  for (Index i = run * run_length(); i < (run + 1) * run_length() && i <= last; ++i) {
    if (masses_[i] == 0) continue;
    bucket = i;
    rest = below - passed;
    passed += masses_[i];
    if (passed >= below) break;
  }
  const double mass = masses_[bucket];
  const auto in_tail = [&](const Tail& tail, double beyond) {
    return shift_ + scale_ * tail.at(inverse_normal_tail(std::min(beyond / mass, 1.0) / 2));
  };
  if (bucket == 0) return in_tail(left_tail(*buckets_), below);
  if (bucket == last) return in_tail(right_tail(*buckets_), (1 - level) * total());
  const double within = std::min(rest / mass, 1.0);
  return shift_ + scale_ * (buckets_->borders()[bucket] + within * buckets_->width(bucket));
}

double Riemann::standard_mean() const {
  return std::transform_reduce(masses_.begin(), masses_.end(), buckets_->means_.begin(), 0.0) /
         total();
}

double Riemann::mean() const { return shift_ + scale_ * standard_mean(); }

double Riemann::variance() const {
  const double centre = standard_mean();
  const auto squares =
      as_array(buckets_->variances_) + (as_array(buckets_->means_) - centre).square();
  return scale_ * scale_ * (as_array(masses_).cast<double>() * squares).sum() / total();
}

double Riemann::mode() const {
  double best = 0;
  double highest = 0;
  const auto offer = [&](double z, double density) {
    if (density <= highest) return;
    best = z;
    highest = density;
  };
  for (Index i = 1; i < buckets_->size() - 1; ++i) {
    offer(buckets_->means_[i], masses_[i] / buckets_->width(i));
  }
  // A tail peaks at its start. A hair further on, rounding cannot put it in the next bucket.
  for (const Tail& tail : {left_tail(*buckets_), right_tail(*buckets_)}) {
    const double mass = tail.direction < 0 ? masses_.front() : masses_.back();
    offer(tail.at(1e-9), mass * 2 * normal_density(0) / tail.scale);
  }
  return shift_ + scale_ * best;
}

double Riemann::expected_improvement(double best) const {
  if (std::isnan(best)) return best;
  const double z = (best - shift_) / scale_;
  const Index bucket = buckets_->find(z);
  double within = 0;  // E[max(Z - z, 0)] in the bucket that holds z.
  if (bucket == 0) {
    const Tail tail = left_tail(*buckets_);
    within = buckets_->means_[0] - z + 2 * tail.scale * normal_excess(tail.depth(z));
  } else if (bucket == buckets_->size() - 1) {
    const Tail tail = right_tail(*buckets_);
    within = 2 * tail.scale * normal_excess(tail.depth(z));
  } else {
    const double above = buckets_->borders()[bucket + 1] - z;
    within = above * above / (2 * buckets_->width(bucket));
  }
  double sum = masses_[bucket] > 0 ? masses_[bucket] * std::max(within, 0.0) : 0;
  for (Index i = bucket + 1; i < buckets_->size(); ++i) {
    if (masses_[i] > 0) sum += masses_[i] * (buckets_->means_[i] - z);
  }
  return scale_ * sum / total();
}

}  // namespace posterity
