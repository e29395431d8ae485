// The values that a numeric target can take, and distributions that keep to them.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "posterity/distribution.h"
#include "transform/warp.h"

namespace posterity {

class Archive;

/// What the known targets show: a sign, the ends of a scale, and a step such as 1 for counts.
struct Support {
  struct Bound {
    double value = 0;
    /// Whether known targets lie on it. What a fit puts beyond it then belongs there, and otherwise
    /// nowhere.
    bool is_taken = false;
  };

  Support() = default;
  explicit Support(std::vector<double> targets);

  /// The nearest value that the target can take.
  [[nodiscard]] double nearest(double y) const;

  void store(Archive& archive);

  Bound low{-HUGE_VAL};
  Bound high{HUGE_VAL};
  double origin = 0;
  double step = 0;  ///< 0 for a target that takes any value between the bounds.
  /// Values that several rows have exactly, and at least one in fifty; rising.
  std::vector<double> point_masses;
};

/// Buckets of the target in `units`, with the values that each stands for under a support.
class SupportedBuckets : public std::enable_shared_from_this<SupportedBuckets> {
 public:
  /// A bucket that holds one of the support's point masses stands for that value alone.
  SupportedBuckets(std::shared_ptr<const Buckets> buckets, Units units, Support support);

  /// Its quantiles, moments and CDF keep to the support. Its density is that of the buckets, so a
  /// value with a mass of its own has that mass over its bucket's width, and none has density 0.
  [[nodiscard]] std::shared_ptr<const Distribution> distribution(std::vector<float> masses) const;

 private:
  class Rounded;
  struct PointMass {
    double value = 0;
    double left = 0;
    double right = 0;
  };

  [[nodiscard]] double border(Index k) const {
    return units_.centre + units_.spread * buckets_->borders()[k];
  }
  [[nodiscard]] double value_of(double y) const;
  /// The greatest number whose value is at most y, or with `strictly` less than y.
  [[nodiscard]] double last_up_to(double y, bool strictly) const;

  std::shared_ptr<const Buckets> buckets_;
  Units units_;
  Support support_;
  std::vector<PointMass> point_masses_;
  // For each bucket. The moments are in the units.
  std::vector<float> kept_shares_;
  std::vector<double> means_;
  std::vector<double> variances_;
};

}  // namespace posterity
