#include "predict/support.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

#include "predict/archive.h"

namespace posterity {
namespace {

/// Fewer rows share a sign, or a step, too often by chance.
constexpr Index least_rows_for_support = 10;
/// Of a step: the most that printing and rounding move a value off it.
constexpr double step_tolerance = 1e-6;

using Sorted = std::span<const double>;

Index count_of(Sorted sorted, double value) {
  return std::ssize(std::ranges::equal_range(sorted, value));
}

/// A tail that merely thins out ends in single rows. Several at the very end mark the end of a
/// scale.
bool is_end_of_scale(Sorted sorted, double value) {
  const Index count = count_of(sorted, value);
  return count >= 5 || (count >= 3 && 10 * count >= std::ssize(sorted));
}

Support::Bound lower_bound_of(Sorted sorted) {
  if (is_end_of_scale(sorted, sorted.front())) return {sorted.front(), true};
  return {sorted.front() >= 0 ? 0 : -HUGE_VAL, sorted.front() == 0};
}

Support::Bound upper_bound_of(Sorted sorted) {
  if (is_end_of_scale(sorted, sorted.back())) return {sorted.back(), true};
  if (sorted.back() <= 0) return {0, sorted.back() == 0};
  // Shares and percentages: several values come within a twentieth of the whole, and none passes
  // it.
  for (const double whole : {1.0, 100.0}) {
    if (sorted.front() >= 0 && sorted.back() <= whole &&
        sorted[sorted.size() - 5] >= 0.95 * whole) {
      return {whole, sorted.back() == whole};
    }
  }
  return {HUGE_VAL};
}

double step_of(Sorted sorted) {
  double finest = HUGE_VAL;
  Index distinct = 1;
  for (Index k = 1; k < std::ssize(sorted); ++k) {
    if (sorted[k] > sorted[k - 1]) finest = std::min(finest, sorted[k] - sorted[k - 1]), ++distinct;
  }
  const auto is_multiple = [](double y, double step) {
    constexpr double max_steps = 1e12;  // Past this, rounding hides whether a number is whole.
    return std::abs(y / step) < max_steps &&
           std::abs(y / step - std::round(y / step)) < step_tolerance;
  };
  // A step such as 0.1 is taken as the inverse of a whole number, so that its multiples print well.
  if (is_multiple(1, finest) && finest < 1) finest = 1 / std::round(1 / finest);
  const auto is_on_finest = [&](double y) { return is_multiple(y - sorted.front(), finest); };
  if (2 * distinct <= std::ssize(sorted) && std::ranges::all_of(sorted, is_on_finest))
    return finest;
  return std::ranges::all_of(sorted,
                             [&](double y) { return y == std::round(y) && is_multiple(y, 1); })
             ? 1
             : 0;
}

}  // namespace

Support::Support(std::vector<double> targets) {
  if (std::ssize(targets) < least_rows_for_support) return;
  std::ranges::sort(targets);
  low = lower_bound_of(targets);
  high = upper_bound_of(targets);
  step = step_of(targets);
  if (step > 0) {
    const double off = std::remainder(targets.front(), step);
    origin = std::abs(off) < step_tolerance * step ? 0 : targets.front();
  }
  for (auto at = targets.begin(); at != targets.end();) {
    const auto next = std::upper_bound(at, targets.end(), *at);
    if (next - at >= 3 && 50 * (next - at) >= std::ssize(targets)) point_masses.push_back(*at);
    at = next;
  }
}

double Support::nearest(double y) const {
  if (step > 0) {
    const double steps = std::round((y - origin) / step);
    y = origin + (step < 1 ? steps / (1 / step) : steps * step);
  }
  return std::clamp(y, low.value, high.value);
}

void Support::store(Archive& archive) {
  archive.unbounded(low.value);
  archive.unbounded(high.value);
  archive(low.is_taken, high.is_taken, origin, step, point_masses);
  archive.require(low.value <= high.value && step >= 0, "support");
}

/// The distribution of `value_of` a Riemann distribution.
class SupportedBuckets::Rounded final : public Distribution {
 public:
  Rounded(std::shared_ptr<const SupportedBuckets> owner, Riemann smooth, double mean,
          double variance)
      : owner_(std::move(owner)), smooth_(std::move(smooth)), mean_(mean), variance_(variance) {}

  [[nodiscard]] double log_density(double y) const override { return smooth_.log_density(y); }
  [[nodiscard]] double cdf(double y) const override { return up_to(y, false); }
  [[nodiscard]] double mass(double y) const override { return up_to(y, false) - up_to(y, true); }
  [[nodiscard]] double quantile(double level) const override {
    return owner_->value_of(smooth_.quantile(level));
  }
  [[nodiscard]] double mean() const override { return mean_; }
  [[nodiscard]] double variance() const override { return variance_; }
  [[nodiscard]] double mode() const override { return owner_->value_of(smooth_.mode()); }

  // The integral of 1 - cdf from `best` on: exact below the support and up to the next step.
  [[nodiscard]] double expected_improvement(double best) const override {
    const Support& support = owner_->support_;
    if (best <= support.low.value) return mean_ - best;
    if (best >= support.high.value) return 0;
    const double beyond =
        std::isinf(support.high.value) ? 0 : smooth_.expected_improvement(support.high.value);
    constexpr int max_steps = 64;
    double sum = 0;
    for (int k = 0; support.step > 0 && k < max_steps && best < support.high.value; ++k) {
      const double next =
          support.origin +
          support.step * (std::floor((best - support.origin) / support.step + step_tolerance) + 1);
      sum += (next - best) * (1 - cdf(best));
      best = next;
    }
    return sum + std::max(smooth_.expected_improvement(best) - beyond, 0.0);
  }

 private:
  [[nodiscard]] double up_to(double y, bool strictly) const {
    const double last = owner_->last_up_to(y, strictly);
    return std::isinf(last) ? (last > 0 ? 1 : 0) : smooth_.cdf(last);
  }

  std::shared_ptr<const SupportedBuckets> owner_;
  Riemann smooth_;
  double mean_;
  double variance_;
};

SupportedBuckets::SupportedBuckets(std::shared_ptr<const Buckets> buckets, Units units,
                                   Support support)
    : buckets_(std::move(buckets)), units_(units), support_(std::move(support)) {
  for (const double value : support_.point_masses) {
    const Index k = buckets_->find(units_(value));
    const PointMass mass{value, border(k), border(k + 1)};
    const bool is_shared = !point_masses_.empty() && point_masses_.back().left == mass.left;
    if (!is_shared && mass.right - mass.left > support_.step * (1 + step_tolerance))
      point_masses_.push_back(mass);
  }
  // So little is left beyond a bound that it moves no quantile, but a value there has a density.
  constexpr double sliver = 1e-4;
  const double least = support_.low.is_taken ? -HUGE_VAL : support_.low.value;
  const double most = support_.high.is_taken ? HUGE_VAL : support_.high.value;
  for (Index k = 0; k < buckets_->size(); ++k) {
    const double left = border(k);
    const double right = border(k + 1);
    const bool is_inside = left >= least && right <= most;
    const double share = (std::min(right, most) - std::max(left, least)) / (right - left);
    kept_shares_.push_back(static_cast<float>(is_inside ? 1 : share > sliver ? share : sliver));
    // Gauss and Legendre's two points give a bucket's own moments where no value is moved.
    const auto at = [&](double side) {
      const double z =
          buckets_->borders()[k] + buckets_->width(k) * (0.5 + side * std::numbers::inv_sqrt3 / 2);
      const double y = units_.centre + units_.spread * z;
      return value_of(y) == y ? z : units_(value_of(y));
    };
    const double first = at(-1);
    const double second = at(1);
    means_.push_back(std::midpoint(first, second));
    variances_.push_back(std::pow((second - first) / 2, 2));
  }
}

double SupportedBuckets::value_of(double y) const {
  const auto mass = std::ranges::lower_bound(point_masses_, y, {}, &PointMass::right);
  return mass != point_masses_.end() && y > mass->left ? mass->value : support_.nearest(y);
}

double SupportedBuckets::last_up_to(double y, bool strictly) const {
  const auto counts = [&](double value) { return strictly ? value < y : value <= y; };
  if (!counts(support_.low.value)) return -HUGE_VAL;
  if (counts(support_.high.value)) return HUGE_VAL;
  double last = y;
  if (support_.step > 0) {
    const double steps =
        (y - support_.origin) / support_.step + (strictly ? -step_tolerance : step_tolerance);
    last = support_.origin + support_.step * (std::floor(steps) + 0.5);
  }
  const auto mass = std::ranges::lower_bound(point_masses_, last, {}, &PointMass::right);
  if (mass == point_masses_.end() || last <= mass->left) return last;
  return counts(mass->value) ? mass->right : mass->left;
}

std::shared_ptr<const Distribution> SupportedBuckets::distribution(
    std::vector<float> masses) const {
  double total = 0;
  double mean = 0;
  for (Index k = 0; k < std::ssize(masses); ++k) {
    total += masses[k] *= kept_shares_[k];
    mean += masses[k] * means_[k];
  }
  mean /= total;
  double variance = 0;
  for (Index k = 0; k < std::ssize(masses); ++k) {
    variance += masses[k] * (variances_[k] + (means_[k] - mean) * (means_[k] - mean));
  }
  return std::make_shared<const Rounded>(
      shared_from_this(), Riemann(buckets_, std::move(masses), units_.centre, units_.spread),
      std::clamp(units_.centre + units_.spread * mean, support_.low.value, support_.high.value),
      units_.spread * units_.spread * variance / total);
}

}  // namespace posterity
