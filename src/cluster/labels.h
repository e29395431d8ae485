// The last steps of every engine, which give the labels their promised form.
#pragma once

#include <span>
#include <vector>

#include "mixture/mixture.h"

namespace posterity {

/// The position of each row's largest entry.
[[nodiscard]] std::vector<int> likeliest(MatrixView responsibilities);

/// The most probable count.
[[nodiscard]] int most_probable(std::span<const double> count_posterior);

/// Makes `count` the most probable, for evidence that the posterior did not have. It gains the
/// probability of the old mode and of the counts between them.
void move_mode(std::vector<double>& count_posterior, int count);

/// Throws InputError unless the table has `count` distinct rows.
void require_distinct_rows(MatrixView points, int count);

/// Gives each of `count` clusters at least one row. An empty one takes the record that leans most
/// towards it, with all its copies; among equals, the first in `order` and then in the table.
/// Returns how many clusters were empty.
int fill_empty_clusters(MatrixView points, int count, std::span<const Index> order,
                        Assignment& assignment, FittedMixture& mixture);

/// Drops the clusters that label no row, and numbers the rest by falling size.
void order_clusters(Assignment& assignment, FittedMixture& mixture);

}  // namespace posterity
