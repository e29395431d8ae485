// Predictive distributions of one number.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "posterity/random.h"

namespace posterity {

/// What can be asked of a prediction, whichever engine made it. Threads may share one.
class Distribution {
 public:
  virtual ~Distribution() = default;

  [[nodiscard]] virtual double log_density(double y) const = 0;
  /// P(Y <= y).
  [[nodiscard]] virtual double cdf(double y) const = 0;
  /// P(Y = y), which is above 0 only for such values as a count or an exact zero.
  [[nodiscard]] virtual double mass(double /*y*/) const { return 0; }
  /// Throws InputError unless 0 < level < 1.
  [[nodiscard]] virtual double quantile(double level) const = 0;
  [[nodiscard]] virtual double mean() const = 0;
  [[nodiscard]] virtual double variance() const = 0;
  /// A point of highest density.
  [[nodiscard]] virtual double mode() const = 0;
  /// E[max(Y - best, 0)]. To minimise instead, subtract mean() - best.
  [[nodiscard]] virtual double expected_improvement(double best) const = 0;

  [[nodiscard]] double sample(Random& random) const { return quantile(random.uniform()); }
};

/// The K buckets of a Riemann distribution. The inner ones are uniform. The outer two are
/// half-normal tails, which start at the inner borders and have half their mass beyond the outer.
class Buckets {
 public:
  /// From K + 1 borders. Throws InputError unless they are finite and rise, and K is at least 3.
  explicit Buckets(std::vector<double> borders);

  /// `count` buckets that hold equal shares of `values`, or fewer where values are tied.
  /// Throws InputError if the values are too few or too much alike for three buckets.
  [[nodiscard]] static Buckets of_equal_mass(std::vector<double> values, int count);

  [[nodiscard]] Index size() const { return std::ssize(borders_) - 1; }
  [[nodiscard]] const std::vector<double>& borders() const { return borders_; }
  [[nodiscard]] double width(Index bucket) const { return borders_[bucket + 1] - borders_[bucket]; }
  /// Bucket i covers (border i, border i + 1], and the outer two reach to infinity.
  [[nodiscard]] Index find(double y) const;
  /// The log density at y of the bucket that holds it, were all the mass in that bucket.
  [[nodiscard]] double log_shape(double y) const;

 private:
  friend class Riemann;

  std::vector<double> borders_;
  std::vector<double> means_;  ///< Of each bucket alone.
  std::vector<double> variances_;
};

/// The distribution of shift + scale Z, where Z has the given mass in each bucket.
class Riemann final : public Distribution {
 public:
  /// The masses are scaled to sum to one. Throws InputError if they are not one for each bucket,
  /// none negative and some positive, or if `scale` is not positive.
  Riemann(std::shared_ptr<const Buckets> buckets, std::vector<float> masses, double shift = 0,
          double scale = 1);

  [[nodiscard]] double log_density(double y) const override;
  [[nodiscard]] double cdf(double y) const override;
  [[nodiscard]] double quantile(double level) const override;
  [[nodiscard]] double mean() const override;
  [[nodiscard]] double variance() const override;
  [[nodiscard]] double mode() const override;
  [[nodiscard]] double expected_improvement(double best) const override;

 private:
  static constexpr Index runs = 32;

  [[nodiscard]] Index run_length() const { return (std::ssize(masses_) + runs - 1) / runs; }
  [[nodiscard]] double total() const { return before_.back(); }
  [[nodiscard]] double standard_mean() const;

  std::shared_ptr<const Buckets> buckets_;
  std::vector<float> masses_;
  /// The mass before each run of buckets, so that a quantile or the CDF adds up one run alone.
  std::array<double, runs + 1> before_ = {};
  double shift_;
  double scale_;
};

/// Equally likely normal components: one from an exact GP, and one for each draw of a sampler.
class NormalMixture final : public Distribution {
 public:
  /// Throws InputError unless there is a positive standard deviation for each of one or more means.
  NormalMixture(std::vector<double> means, std::vector<double> sds);

  [[nodiscard]] double log_density(double y) const override;
  [[nodiscard]] double cdf(double y) const override;
  [[nodiscard]] double quantile(double level) const override;
  [[nodiscard]] double mean() const override;
  [[nodiscard]] double variance() const override;
  [[nodiscard]] double mode() const override;
  [[nodiscard]] double expected_improvement(double best) const override;

 private:
  std::vector<double> means_;
  std::vector<double> sds_;
};

}  // namespace posterity
