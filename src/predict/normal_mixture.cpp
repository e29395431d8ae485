#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <queue>

#include "posterity/distribution.h"
#include "posterity/errors.h"
#include "predict/normal.h"

namespace posterity {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The mean of term(mean, sd) over the components.
double average(const std::vector<double>& means, const std::vector<double>& sds, auto term) {
  return std::inner_product(means.begin(), means.end(), sds.begin(), 0.0, std::plus(), term) /
         static_cast<double>(means.size());
}

double density(const std::vector<double>& means, const std::vector<double>& sds, double y) {
  return average(means, sds,
                 [y](double mean, double sd) { return normal_density((y - mean) / sd) / sd; });
}

struct Point {
  double y;
  double density;
};

struct Interval {
  Point low;
  Point high;
  double ceiling;  ///< The density is no higher anywhere within.

  bool operator<(const Interval& other) const { return ceiling < other.ceiling; }
};

}  // namespace

NormalMixture::NormalMixture(std::vector<double> means, std::vector<double> sds)
    : means_(std::move(means)), sds_(std::move(sds)) {
  if (means_.empty() || means_.size() != sds_.size()) {
    throw InputError(
        fmt::format("a normal mixture needs one or more means and as many standard deviations, "
                    "found {} and {}.",
                    means_.size(), sds_.size()));
  }
  for (std::size_t i = 0; i < means_.size(); ++i) {
    if (std::isfinite(means_[i]) && std::isfinite(sds_[i]) && sds_[i] > 0) continue;
    throw InputError(fmt::format(
        "a normal needs a finite mean and a positive standard deviation, found {} and {}.",
        means_[i], sds_[i]));
  }
}

double NormalMixture::log_density(double y) const {
  double nearest = infinity;
  for (std::size_t i = 0; i < means_.size(); ++i) {
    nearest = std::min(nearest, std::abs(y - means_[i]) / sds_[i]);
  }
  if (std::isinf(nearest * nearest)) return std::isnan(y) ? y : -infinity;
  const double scaled = average(means_, sds_, [&](double mean, double sd) {
    const double z = std::abs(y - mean) / sd;
    return std::exp((nearest - z) * (nearest + z) / 2) / sd;
  });
  return std::log(scaled) - nearest * nearest / 2 - log_root_tau;
}

double NormalMixture::cdf(double y) const {
  return average(means_, sds_,
                 [y](double mean, double sd) { return normal_tail((mean - y) / sd); });
}

// Newton's method on the log of the smaller tail, kept between the components' own quantiles.
double NormalMixture::quantile(double level) const {
  check_quantile_level(level);
  const double side = level < 0.5 ? -1 : 1;
  const double beyond = std::min(level, 1 - level);
  const double z = side * inverse_normal_tail(beyond);
  double low = infinity;
  double high = -infinity;
  for (std::size_t i = 0; i < means_.size(); ++i) {
    low = std::min(low, means_[i] + z * sds_[i]);
    high = std::max(high, means_[i] + z * sds_[i]);
  }
  double y = std::clamp(mean() + z * std::sqrt(variance()), low, high);
  for (int step = 0; step < 200 && low < high; ++step) {
    const double tail = average(
        means_, sds_, [&](double mean, double sd) { return normal_tail(side * (y - mean) / sd); });
    const double error = std::log(tail / beyond);
    if (std::abs(error) < 1e-12) break;
    (side * error > 0 ? low : high) = y;
    const double newton = y + side * error * tail / density(means_, sds_, y);
    const double next = newton > low && newton < high ? newton : std::midpoint(low, high);
    if (next == y) break;
    y = next;
  }
  return y;
}

double NormalMixture::mean() const {
  return average(means_, sds_, [](double mean, double) { return mean; });
}

double NormalMixture::variance() const {
  return average(means_, sds_, [centre = mean()](double mean, double sd) {
    return sd * sd + (mean - centre) * (mean - centre);
  });
}

// Branch and bound between the extreme means. On an interval of width w, the density passes its
// chord by at most w^2 / 8 times its greatest downward curvature, and a component curves downward
// only within one sd of its mean, by at most its peak density over sd^2.
double NormalMixture::mode() const {
  const auto at = [&](double y) { return Point{y, density(means_, sds_, y)}; };
  const auto between = [&](Point low, Point high) {
    const double rise = average(means_, sds_, [&](double mean, double sd) {
      const double width = (high.y - low.y) / sd;
      const bool curves = mean > low.y - sd && mean < high.y + sd;
      return curves ? std::min(width * width / 8, 1.0) * normal_density(0) / sd : 0;
    });
    return Interval{low, high, std::max(low.density, high.density) + rise};
  };
  const auto [lowest, highest] = std::ranges::minmax(means_);
  const Interval whole = between(at(lowest), at(highest));
  Point best = std::ranges::max(whole.low, whole.high, {}, &Point::density);
  std::priority_queue<Interval> open;
  open.push(whole);
  while (!open.empty() && open.top().ceiling > best.density * (1 + 1e-12)) {
    const Interval top = open.top();
    open.pop();
    const Point middle = at(std::midpoint(top.low.y, top.high.y));
    if (middle.y == top.low.y || middle.y == top.high.y) continue;
    if (middle.density > best.density) best = middle;
    open.push(between(top.low, middle));
    open.push(between(middle, top.high));
  }
  return best.y;
}

double NormalMixture::expected_improvement(double best) const {
  return average(means_, sds_,
                 [best](double mean, double sd) { return sd * normal_excess((best - mean) / sd); });
}

}  // namespace posterity
