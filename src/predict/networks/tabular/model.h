// The model for real tables: a network that weighs and corrects the base learners.
#pragma once

#include "kernels/dense.h"
#include "nn/model_file.h"
#include "predict/posterior.h"

namespace posterity {

/// Throws InputError for an entry that is absent or out of range.
[[nodiscard]] PredictCard read_tabular_card(const Metadata& metadata);

inline constexpr Arithmetic tabular_arithmetic = Arithmetic::bfloat16;

/// Throws InputError with the cause.
[[nodiscard]] std::shared_ptr<const PredictNetwork> load_tabular(
    TensorFile file, Arithmetic arithmetic = tabular_arithmetic);

}  // namespace posterity
