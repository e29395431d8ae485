// The inner loops of the likelihood of discrete columns.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/mixture.h"

namespace posterity {

/// Both take positive numbers, as many as a multiple of `row_block`. Logarithms are good to 1e-10.
void log_in_place(std::span<double> x);
void log_gamma_in_place(std::span<double> x);

/// The numbers that `sum_levels` adds side by side: those of several slots.
inline constexpr Index level_lanes = 8;

/// For each row of `columns` cells, writes the sum of the rows of `table` that its cells name. Both
/// `table` and `sums` are `level_lanes` wide.
void sum_levels(std::span<const std::int32_t> cells, Index columns, const float* table,
                float* sums);

}  // namespace posterity
