#include "predict/blended.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/radix_sort.h"
#include "predict/normal.h"

namespace posterity {
namespace {

class Certainty final : public Distribution {
 public:
  Certainty(double value, double width) : value_(value), width_(width) {}

  [[nodiscard]] double log_density(double y) const override {
    return std::abs(y - value_) <= width_ / 2 ? -std::log(width_) : -HUGE_VAL;
  }
  [[nodiscard]] double cdf(double y) const override { return y >= value_ ? 1 : 0; }
  [[nodiscard]] double mass(double y) const override { return y == value_ ? 1 : 0; }
  [[nodiscard]] double quantile(double level) const override {
    check_quantile_level(level);
    return value_;
  }
  [[nodiscard]] double mean() const override { return value_; }
  [[nodiscard]] double variance() const override { return 0; }
  [[nodiscard]] double mode() const override { return value_; }
  [[nodiscard]] double expected_improvement(double best) const override {
    return std::max(value_ - best, 0.0);
  }

 private:
  double value_;
  double width_;
};

class Blended final : public Distribution {
 public:
  Blended(std::vector<WeightedDistribution> parts, std::shared_ptr<const Support> support)
      : parts_(std::move(parts)), support_(std::move(support)) {}

  [[nodiscard]] double log_density(double y) const override {
    double top = -HUGE_VAL;
    for (const auto& [part, weight] : parts_) top = std::max(top, part->log_density(y));
    if (std::isinf(top)) return top;
    return top + std::log(average([&](const Distribution& part) {
             return std::exp(part.log_density(y) - top);
           }));
  }
  [[nodiscard]] double cdf(double y) const override {
    return std::min(average([&](const Distribution& part) { return part.cdf(y); }), 1.0);
  }
  [[nodiscard]] double mass(double y) const override {
    return average([&](const Distribution& part) { return part.mass(y); });
  }

  // It lies among the parts' quantiles. Halving the doubles between them, in their own order, ends
  // on the very value where the CDF jumps.
  [[nodiscard]] double quantile(double level) const override {
    std::uint64_t low = order_key(HUGE_VAL);
    std::uint64_t high = 0;
    for (const auto& [part, weight] : parts_) {
      const std::uint64_t own = order_key(part->quantile(level));
      low = std::min(low, own);
      high = std::max(high, own);
    }
    while (low < high) {
      const std::uint64_t middle = low + (high - low) / 2;
      if (cdf(from_order_key(middle)) >= level) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return support_->nearest(from_order_key(low));
  }

  [[nodiscard]] double mean() const override { return average(&Distribution::mean); }
  [[nodiscard]] double variance() const override {
    const double centre = mean();
    return average([&](const Distribution& part) {
      return part.variance() + std::pow(part.mean() - centre, 2);
    });
  }
  [[nodiscard]] double mode() const override {
    const auto height = [&](const WeightedDistribution& part) {
      return log_density(part.distribution->mode());
    };
    return std::ranges::max(parts_, {}, height).distribution->mode();
  }
  [[nodiscard]] double expected_improvement(double best) const override {
    return average([&](const Distribution& part) { return part.expected_improvement(best); });
  }

 private:
  template <class Figure>
  [[nodiscard]] double average(const Figure& figure) const {
    double sum = 0;
    for (const auto& [part, weight] : parts_) sum += weight * std::invoke(figure, *part);
    return sum;
  }

  std::vector<WeightedDistribution> parts_;
  std::shared_ptr<const Support> support_;
};

}  // namespace

std::shared_ptr<const Distribution> mixture_of(std::vector<WeightedDistribution> parts,
                                               std::shared_ptr<const Support> support) {
  if (parts.size() == 1) return parts[0].distribution;
  return std::make_shared<const Blended>(std::move(parts), std::move(support));
}

std::shared_ptr<const Distribution> certainty_of(double value, double width) {
  return std::make_shared<const Certainty>(value, width);
}

}  // namespace posterity
