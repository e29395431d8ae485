// The plots of several targets.
#pragma once

#include <span>
#include <string>

#include "posterity/several_targets.h"

namespace posterity {

inline constexpr Index max_paired_targets = 8;

/// The first `max_paired_targets` targets: a histogram of each, and the draws of each pair. If
/// there are no draws, the known rows take their place; otherwise they lie behind them in grey.
[[nodiscard]] std::string pair_plot_svg(const JointData& known, MatrixView draws);

/// A histogram of the ranks, over the band that chance alone keeps a bar in 99 times of 100.
[[nodiscard]] std::string ranks_svg(const JointValidation::Check& check,
                                    std::span<const double> weights, std::string_view title);

}  // namespace posterity
