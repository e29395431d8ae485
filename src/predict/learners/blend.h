// Calibrates and mixes the fits, by how they did on rows that they had not seen. Each row has a
// weight, and these average 1.
#pragma once

#include <span>
#include <vector>

#include "kernels/panels.h"

namespace posterity {

/// The factor on scores, classes by rows, under which their softmax predicts the labels best.
[[nodiscard]] float best_inverse_temperature(const Panel& scores, std::span<const float> labels,
                                             std::span<const float> row_weights);
/// Replaces each column by ln softmax(inverse_temperature * column), limited below.
void to_log_probabilities(Panel& scores, float inverse_temperature);

/// Weights that sum to one, under which a mix of the fits has about the least squared error,
[[nodiscard]] std::vector<float> weigh_means(std::span<const Panel> fits,
                                             std::span<const float> targets,
                                             std::span<const float> row_weights);
/// or the least log loss. Few rows leave them near equal.
[[nodiscard]] std::vector<float> weigh_probabilities(std::span<const Panel> fits,
                                                     std::span<const float> labels,
                                                     std::span<const float> row_weights);

/// The weighted mean of the fits. With `logarithms` it is that of their exponentials, as a
/// logarithm.
[[nodiscard]] Panel mix(std::span<const Panel> fits, std::span<const float> weights,
                        bool logarithms);

}  // namespace posterity
