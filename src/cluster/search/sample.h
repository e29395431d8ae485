// The rows that a fit reads, and what is measured on them once for all searches.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "cluster/search/fit_table.h"
#include "kernels/neighbours.h"
#include "mixture/em.h"

namespace posterity {

/// What a missing cell adds to a squared distance, about as a cell of a near neighbour would.
inline constexpr float unknown_gap = 0.1F;

struct Sample : Observations {
  std::vector<Index> source;  ///< Each row's position in the table.
  /// A rough position of each row, for seeding and splitting only; NaN where nothing is known. The
  /// dimensions of the numbers come first, and then any contrasts of the discrete columns.
  Matrix sketch;
  std::vector<double> tied;  ///< The share of each row's cells whose value is common in its column.
  int columns = 0;           ///< Of numbers, before any projection.
  double missing_share = 0;
  double coarseness = 0;  ///< The mean step between the values of rounded columns, in their scale.

  std::array<double, 2> contrast_strengths{};  ///< Of the two leading contrasts.
  std::vector<Neighbour> neighbours;           ///< `neighbour_count` for each row.
  std::vector<double> radius;                  ///< The mean distance to them.
  std::vector<double> log_density;  ///< -ln radius, averaged over the row and its neighbours.
};

/// The given rows of the table, in an order of its own. The members from `contrast_strengths` on
/// are left empty.
[[nodiscard]] Sample take_sample(const FitTable& table, std::span<const Index> rows);

/// Puts tied values back where they were, and returns the variance that spreading them had added in
/// each dimension.
Point gather_ties(const FitTable& table, Sample& sample);

/// Adds the contrasts to the sketch, and fills in the rest of a sample for the network.
void find_neighbours(Sample& sample, Random random);

}  // namespace posterity
