// The rows that the network sees, and what is measured on them once for all searches.
#pragma once

#include <span>
#include <vector>

#include "base/radix_sort.h"
#include "cluster/networks/slots/settings.h"
#include "cluster/survey.h"
#include "kernels/neighbours.h"
#include "posterity/random.h"

namespace posterity {

struct Sample {
  std::vector<Index> source;  ///< Each row's position in the table.
  Rows rows;
  /// A rough position of each row, for seeding and splitting only; NaN where nothing is known.
  Matrix sketch;
  std::vector<double> tied;  ///< The share of each row's cells whose value is common in its column.
  int columns = 0;           ///< Before any projection.
  double missing_share = 0;
  double coarseness = 0;  ///< The mean step between the values of rounded columns, in their scale.

  std::vector<Neighbour> neighbours;  ///< `neighbour_count` for each row.
  std::vector<double> radius;         ///< The mean distance to them.
  std::vector<double> crowding;       ///< -ln radius, averaged over the row and its neighbours.
};

/// The standardised values of the sample's source rows, with ties spread. Fills in its `tied`,
/// `coarseness` and `missing_share`.
[[nodiscard]] Matrix spread_values(MatrixView points, const Space& space, Sample& sample,
                                   Random& random);

/// Chooses the columns' warps, weights and any projection from the first rows of the survey.
[[nodiscard]] Space choose_space(MatrixView points, const Survey& survey,
                                 const SlotSettings& settings, Random random);

/// Tied values are spread over the step to which they were rounded, so that ties are not groups.
/// The neighbours, radius and crowding are left empty.
[[nodiscard]] Sample take_sample(MatrixView points, const Space& space, std::span<const Index> rows,
                                 Random random);

void find_neighbours(Sample& sample);

/// The given rows, which must ascend.
[[nodiscard]] Rows select_rows(const Rows& rows, std::span<const int> chosen);

}  // namespace posterity
