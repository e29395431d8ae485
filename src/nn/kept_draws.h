// A model of a user's own prior keeps some draws that it never learned from, since its file cannot
// hold the sampler. `posterity evaluate` and `posterity sample` use them.
#pragma once

#include <span>

#include "base/safetensors.h"
#include "posterity/data_set.h"

namespace posterity {

/// Draw s is the tensor "draw.s": 2 by rows by the inputs and the target. Its halves add up to the
/// values, which so keep nearly double precision.
[[nodiscard]] Tensors store_draws(std::span<const DataSet> draws);

/// Empty for a built-in prior. `classes` is the model's, or for clustering the most that a draw may
/// have. Throws InputError for a draw that is malformed.
[[nodiscard]] std::vector<DataSet> kept_draws(const Tensors& tensors, int classes);

/// The first `rows` rows of a draw. Those of a user's sampler have been shuffled.
[[nodiscard]] DataSet first_rows(const DataSet& draw, Index rows);

/// Drops the draws that have another number of columns than most have.
void keep_commonest_width(std::vector<DataSet>& draws);

}  // namespace posterity
