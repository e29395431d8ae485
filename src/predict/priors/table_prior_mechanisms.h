// The random functions and noises that join the variables of the prior over tables.
#pragma once

#include <span>
#include <vector>

#include "posterity/random.h"

namespace posterity {

/// A value for each row.
using Variable = std::vector<double>;

/// To mean 0 and variance 1, or to zeros if it is constant.
void standardise(Variable& x);
void add_scaled(Variable& sum, double factor, const Variable& x);
/// A whole number whose logarithm is about uniform. Both ends can come up.
[[nodiscard]] Index log_uniform_count(Index least, Index most, Random& random);

/// Standard noise: normal with the given chance, or else flat, skewed, heavy-tailed or wild.
[[nodiscard]] Variable draw_noise(Index rows, double normal_chance, Random& random);

/// A standardised random function of standardised causes, of which the first matter most. It is a
/// sum of a linear, an additive and an interacting part; `bend`, from 0 to 1, favours the latter
/// two.
[[nodiscard]] Variable draw_effect(std::span<const Variable* const> causes, double bend,
                                   Random& random);

/// Numbers each row by the interval that holds it, of `count` with random shares of the rows.
[[nodiscard]] Variable cut_into_levels(const Variable& x, Index count, Random& random);
/// A standardised normal draw for each of the levels, which are numbered from 0.
[[nodiscard]] Variable level_effects(const Variable& levels, Random& random);

}  // namespace posterity
