// Mixtures of normal distributions that are cut off at two bounds, one mixture in each column.
#pragma once

#include "kernels/panels.h"

namespace posterity {

/// The logarithm of a component's standard deviation counts as lying within these.
inline constexpr float least_log_sd = -7;
inline constexpr float most_log_sd = 3;
/// Each component counts as having this much more mass between the bounds than it has. So no fit
/// gains by moving its components far outside, where single precision would lose their mass.
inline constexpr float spare_mass = 1e-3F;

/// The rows of the panel that says, for each mixture, where it is evaluated.
enum CaseRow : std::uint8_t { case_value, case_low, case_high, case_weight, case_rows };

/// `mixtures` has three blocks of rows: the components' logits, means, and log standard deviations.
/// Returns each one's log density at its case.
[[nodiscard]] std::vector<float> truncated_log_densities(const Panel& mixtures, const Panel& cases);

/// Replaces each entry by the derivative, in it, of minus the weight times that log density.
void to_truncated_gradients(const Panel& cases, Panel& mixtures);

/// Replaces each column of logits by its softmax times that column's weight. `weights` has one row.
void to_responsibilities(const Panel& weights, Panel& logits);

}  // namespace posterity
