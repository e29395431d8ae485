// Targets and inputs on the scales that the fits work on.
#pragma once

#include <span>
#include <vector>

#include "posterity/several_targets.h"
#include "predict/archive.h"

namespace posterity {

/// Takes numbers to a mean of 0 and a variance of 1, through a warp if they are clearly skewed or
/// heavy-tailed.
class Standardiser {
 public:
  Standardiser() = default;
  /// From rising values that are not all equal.
  explicit Standardiser(std::span<const double> sorted);

  [[nodiscard]] double operator()(double x) const;
  [[nodiscard]] double inverse(double z) const;
  void store(Archive& archive);

 private:
  Units units_;
  std::optional<Warp> warp_;
  Units moments_;
};

/// A target as a continuous number between two bounds. A value with a mass of its own, such as a
/// count or an exact zero, gets an interval, all of which maps back to it.
class BoundedScale {
 public:
  BoundedScale() = default;
  /// `values` are not all equal.
  explicit BoundedScale(std::vector<double> values);

  /// A value with an interval falls somewhere in its middle half. Over all of it, a smooth fit
  /// would spill too much onto its neighbours.
  [[nodiscard]] double operator()(double y, Random& random) const {
    return place(y, random.uniform(0.25, 0.75));
  }
  [[nodiscard]] bool has_intervals() const { return step_ > 0 || !atoms_.empty(); }
  [[nodiscard]] double inverse(double z) const;
  [[nodiscard]] double low() const { return low_; }
  [[nodiscard]] double high() const { return high_; }
  void store(Archive& archive);

 private:
  /// `level`, from 0 to 1, picks the place in the value's interval.
  [[nodiscard]] double place(double y, double level) const;
  void set_bounds(std::span<const double> sorted, double floor, double ceiling);

  Standardiser standard_;
  double origin_ = 0;
  double step_ = 0;
  /// Rising values with a mass of their own, and the widths of their intervals.
  std::vector<std::pair<double, double>> atoms_;
  bool is_all_atoms_ = false;
  double least_ = 0;  ///< The bounds as values,
  double most_ = 0;
  double low_ = 0;  ///< and on this scale.
  double high_ = 0;
};

/// The commonest levels of a category get an indicator each.
inline constexpr Index most_indicators = 300;

/// A standardised number, the indicator of a level, a gap or a weekday, or a time's sine.
struct InputFeature {
  enum class Kind : std::uint8_t { number, level, gap, weekday, cycle };

  Index input = 0;
  Kind kind = Kind::number;
  Standardiser standard = {};
  double level = 0;    ///< For a cycle, its period in seconds.
  double share = 0.5;  ///< Of the known rows in which an indicator is set, or a cycle's phase.

  [[nodiscard]] double operator()(double cell) const;
  void store(Archive& archive);
};

/// The features of every input that varies, but for those in `absent`, which is rising.
[[nodiscard]] std::vector<InputFeature> input_features(const JointData& known,
                                                       std::span<const Index> absent);

/// Rows by features.
[[nodiscard]] Matrix feature_values(std::span<const InputFeature> features, MatrixView inputs);

}  // namespace posterity
