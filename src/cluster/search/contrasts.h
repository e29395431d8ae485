// The directions in which discrete columns vary together, as in correspondence analysis.
#pragma once

#include <span>
#include <vector>

#include "mixture/categorical.h"
#include "posterity/random.h"

namespace posterity {

struct Contrast {
  std::vector<double> scores;  ///< Of each row, with weighted mean 0 and variance 1.
  /// The sum over columns of the share of the scores' variance that the column explains. It is
  /// about 1 if the columns are independent, and their number if each is a copy of the others.
  double strength = 0;
};

/// The strongest contrast that is uncorrelated with the `earlier` ones, by reciprocal averaging: a
/// level takes the mean score of its rows, and a row the sum of its levels'. Ordered levels are
/// held to a line.
[[nodiscard]] Contrast leading_contrast(const LevelRows& rows, std::span<const double> weights,
                                        std::span<const Contrast> earlier, Random& random);

/// The strength that independent columns reach by chance in so many rows.
[[nodiscard]] double chance_strength(const LevelRows& rows);

}  // namespace posterity
