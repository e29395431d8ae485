// How well a clustering agrees with known classes. Labels are any integers, one for each row; only
// which rows share one matters. Each function throws InputError if the row counts differ or are 0.
#pragma once

#include <span>

#include "posterity/matrix.h"

namespace posterity {

/// The share of row pairs on which the two agree, rescaled so that chance is 0 and equality is 1.
[[nodiscard]] double adjusted_rand_index(std::span<const int> truth, std::span<const int> labels);

/// (I - E[I]) / (mean entropy - E[I]), where E[I] is the mutual information expected of random
/// labels with the same group sizes.
[[nodiscard]] double adjusted_mutual_information(std::span<const int> truth,
                                                 std::span<const int> labels);

/// The share of rows that belong to the commonest class of their cluster.
[[nodiscard]] double purity(std::span<const int> truth, std::span<const int> labels);

/// The mean over rows of -ln P(the row's class), under the one-to-one matching of classes to the
/// columns of `responsibilities` that makes it least. It is infinite if there are more classes than
/// columns, or if every matching gives some row probability 0.
[[nodiscard]] double best_matching_nll(std::span<const int> truth, MatrixView responsibilities);

}  // namespace posterity
