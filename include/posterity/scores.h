// How good a set of probabilistic predictions is. Every score is a mean over rows. Each function
// throws InputError if the row counts differ or are 0, or if a value is NaN or out of range.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// What was promised beside what happened. Calibrated predictions have the two equal.
struct Reliability {
  std::vector<double> promised;
  std::vector<double> observed;
};

/// With z = (y - mean) / sd. Lower is better throughout.
struct RegressionScores {
  double nll = 0;   ///< ln(2 pi sd^2) / 2 + z^2 / 2.
  double rmse = 0;  ///< The root of the mean of (y - mean)^2.
  double crps = 0;  ///< sd [z (2 Phi(z) - 1) + 2 phi(z) - 1 / sqrt(pi)].
  /// The area between `coverage` and the diagonal, by the trapezoid rule: from 0 to 0.45.
  double cqm = 0;
  /// The share of targets inside the central interval of each level 0.1, 0.2, .. 0.9.
  Reliability coverage;
};

/// Scores normal predictions, whose `sd` includes the noise.
[[nodiscard]] RegressionScores score_regression(std::span<const double> targets,
                                                std::span<const double> mean,
                                                std::span<const double> sd);

struct ClassificationScores {
  double nll = 0;       ///< Infinite if some row's class has probability 0.
  double accuracy = 0;  ///< A tie goes to the first class.
  double brier = 0;     ///< Summed over the classes: from 0 to 2.
  /// The gap between accuracy and confidence in each of `bins`, weighted by its share of the rows.
  double ece = 0;
  /// Mean top probability and accuracy in each equal bin (low, high] of the former that has rows.
  Reliability bins;
};

/// `labels` count from 0. Each row of `probabilities` must sum to one.
[[nodiscard]] ClassificationScores score_classification(std::span<const int> labels,
                                                        MatrixView probabilities,
                                                        int num_bins = 15);

/// The chance that an unfamiliar row's probabilities have more entropy than a familiar row's, ties
/// counting half: the area under the ROC curve. The two may differ in their number of rows.
[[nodiscard]] double ood_auc(MatrixView familiar, MatrixView unfamiliar);

struct ReliabilityCurve {
  std::string name;
  Reliability points;
};

/// The curves about the diagonal, with a legend, as an SVG that stands alone.
[[nodiscard]] std::string reliability_svg(std::span<const ReliabilityCurve> curves,
                                          const std::string& promised_title,
                                          const std::string& observed_title);

}  // namespace posterity
