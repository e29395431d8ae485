// What the base learners say about some rows.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "predict/learners/forest.h"

namespace posterity {

enum Fit : std::uint8_t {
  linear_fit,
  additive_fit,
  process_fit,
  neighbours_fit,
  leaves_fit,
  branches_fit,
  /// A second forest: of the additive fit's errors, or with the linear logits as columns.
  guided_fit,
  /// Every table gets the fits above, which are quick. Those below need rows enough to repay them.
  num_quick_fits,
  perceptron_fit = num_quick_fits,
  boosted_fit,
  max_fits,
};

inline constexpr std::array<std::string_view, max_fits> fit_names{
    "linear",   "additive", "process",    "neighbours", "leaves",
    "branches", "guided",   "perceptron", "boosted"};

/// No fit has seen the target of the row that it speaks of, other than through a few tuned
/// settings.
struct Opinions {
  /// For each fit that the table has, outputs by rows: one latent value of the target, or each
  /// class's log probability.
  std::vector<Panel> fits = std::vector<Panel>(num_quick_fits);
  Panel blend;                  ///< Their weighted mean.
  Panel terms;                  ///< As in `Design`.
  std::vector<float> leverage;  ///< The additive fit's variance, over its noise's.
  std::vector<float> variance;  ///< The same for the process.
  std::vector<float> nearest;   ///< As in `KernelEstimates`.
  std::vector<float> missing;   ///< The share of the useful columns whose cell is unknown,
  std::vector<float> hidden;    ///< and the variance that they account for in the additive fit.
  std::vector<float> outside;   ///< As in `Design`.
  Forest::Places places;        ///< In the first forest.
};

}  // namespace posterity
