// How two slots stand to each other: the evidence for joining them, and what lies between them.
#pragma once

#include <array>
#include <functional>

#include "cluster/search/tallies.h"

namespace posterity {

/// All zero in a table without discrete columns.
struct LevelRelation {
  double merge_gain = 0;
  /// The gap, in standard deviations, of two Gaussians that overlap as much: sqrt(8 B) for the
  /// Bhattacharyya distance B. It is taken over all discrete columns, and then without the one and
  /// the three that differ most. Any single column parts its own levels, which shows no groups.
  std::array<double, 3> separations{};
  double differing_columns = 0;  ///< (sum of B)^2 over the sum of B^2.
  /// How much more the rows' log odds vary within the slots than independent columns would make
  /// them.
  double log_overdispersion = 0;
  double number_separation = 0;  ///< The numbers' part of `Relation::separation`.
};

/// Of slots a and b, in that order.
struct Relation {
  double merge_gain = 0;  ///< The log Bayes factor of one cluster against two.
  double loose_merge_gain = 0;
  double entropy = 0;
  double separation = 0;  ///< The gap between the means in standard deviations, on the best line.
  double plain_separation = 0;   ///< On the line through the means.
  double column_separation = 0;  ///< In the best column.
  double spread_ratio = 0;       ///< On the best line, as (a - b) / (a + b).
  double shape_gap = 0;
  double distance = 0;
  std::array<double, 2> remoteness{};  ///< Of each mean from the other slot, squared.
  /// The two slots' rows near seven points of the best line, as a share of an even spread. The
  /// means are at points 1 and 5, and a valley between them says two groups.
  std::array<double, 7> profile{};
  double valley = 0;
  double lower_peak = 0;
  LevelRelation levels;
};

/// Calls `take(a, b, relation)` for each pair with a < b.
void relate_slots(const Sample& sample, const SlotState& state, const Tallies& tallies,
                  const std::function<void(Index, Index, const Relation&)>& take);

/// The gap between two slots in standard deviations, over the numbers and all discrete columns but
/// the one that differs most.
[[nodiscard]] double shared_separation(const Observations& data, const Slot& a, const Slot& b);

/// Fisher's discriminant of two slots' numbers.
struct Discriminant {
  Discriminant(const Student& a, const Student& b, int dims);

  /// The position of a row, from a's mean at 0 to b's at `length`.
  [[nodiscard]] double along(std::span<const double> row) const {
    double sum = 0;
    for (int j = 0; j < dims; ++j) sum += direction[j] * (row[j] - origin[j]);
    return sum;
  }
  [[nodiscard]] double separation() const { return 2 * length / (spreads[0] + spreads[1] + 1e-15); }

  int dims;
  Point origin;
  Point direction;
  double length;
  std::array<double, 2> spreads;  ///< Of the positions in each slot.
};

}  // namespace posterity
