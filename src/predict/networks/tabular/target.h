// The scale on which a numeric target is fitted, and the buckets in which it is predicted.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "posterity/distribution.h"
#include "transform/warp.h"

namespace posterity {

class Archive;

/// Targets that are not all equal, rising, in their own units.
struct SortedTargets {
  explicit SortedTargets(std::vector<double> targets);

  /// Those for any column, and for positive targets the logarithm too.
  [[nodiscard]] std::vector<Warp> candidate_warps() const;

  Units units;
  std::vector<double> values;
};

/// A target's latent value is its warp, standardised. Past the known range it goes on in a line.
class TargetScale {
 public:
  TargetScale() = default;
  /// `sorted` are the known targets in `units`, and are not all equal.
  TargetScale(Units units, Warp warp, std::span<const double> sorted);

  /// Of a value in the units.
  [[nodiscard]] double latent(double x) const;
  [[nodiscard]] double inverse(double z) const;
  /// ln of how much steeper the warp is at the least known target than at the greatest.
  [[nodiscard]] double bend() const {
    return std::log(warp_.derivative(low_) / warp_.derivative(high_));
  }
  [[nodiscard]] const Units& units() const { return units_; }

  void store(Archive& archive);

 private:
  Units units_;
  Warp warp_;
  double low_ = 0;
  double high_ = 0;
  double mean_ = 0;
  double sd_ = 1;
};

/// Narrow buckets across the known range and widening ones beyond it. A value that the known rows
/// repeat, as counts and grades do, gets one bucket as wide as the step to the next value, so that
/// its density is its probability over that step.
struct TargetBuckets {
  TargetBuckets() = default;
  TargetBuckets(const TargetScale& scale, std::span<const double> sorted);

  void store(Archive& archive);

  std::shared_ptr<const Buckets> buckets;  ///< In the scale's units.
  /// The borders as latent values, the outer two far away, with padding for the kernels.
  std::vector<float> latent;
  Index lowest = 0;  ///< The buckets of the least and the greatest known target.
  Index highest = 0;
};

}  // namespace posterity
