// Predictions as a few numbers for each row, and how well they match true targets.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "posterity/predict.h"
#include "posterity/scores.h"

namespace posterity {

/// One entry for each row asked about, in input order. The other task's members are empty.
struct Answers {
  std::vector<double> means;
  std::vector<double> sds;
  std::vector<double> levels;
  Matrix quantiles;  ///< Rows by `levels`.
  /// At the true targets, if any were given; NaN for a row without one.
  std::vector<double> log_densities;
  std::vector<double> cdfs;
  Matrix probabilities;  ///< For classification: rows by classes.
  Diagnostics warnings;

  [[nodiscard]] Task task() const {
    return probabilities.cols() == 0 ? Task::regression : Task::classification;
  }
  [[nodiscard]] Index rows() const { return std::ssize(means) + probabilities.rows(); }
  /// Throws InputError unless `level` is one of `levels`.
  [[nodiscard]] double quantile(Index row, double level) const;
  /// The most probable class.
  [[nodiscard]] Index best_class(Index row) const;
};

struct AnswerOptions {
  std::vector<double> levels = {0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95};
  /// Leave empty to use every core. The answer does not depend on it.
  std::optional<int> threads = std::nullopt;
  std::function<void()> poll = {};
};

/// Asks about any number of rows, holding only a few thousand distributions at a time. `targets`
/// is empty, or has an entry for each row, with NaN where it is unknown.
[[nodiscard]] Answers answer(const Predictor& predictor, MatrixView queries,
                             std::span<const double> targets = {},
                             const AnswerOptions& options = {});

/// Over the rows that have a target. The other task's figures are NaN.
struct AnswerScores {
  Index rows = 0;
  double nll = NAN;       ///< The mean of -ln density or -ln probability of the target.
  double rmse = NAN;      ///< Of the mean.
  double r2 = NAN;        ///< 1 - squared error / the targets' variance; NaN if they do not vary.
  double coverage = NAN;  ///< The share of targets in their central 90% interval.
  double accuracy = NAN;  ///< Of the most probable class.
  double ece = NAN;       ///< The mean gap between that class's probability and its accuracy.
  /// Regression: central intervals of 10% to 95%. Classification: that class, by tenths.
  Reliability calibration = {};
};

/// `answers` were made with these `targets`.
[[nodiscard]] AnswerScores score(const Answers& answers, std::span<const double> targets);

/// Known rows, each answered by a fit that did not see it.
struct Validation {
  static constexpr Index max_rows = 2000;

  std::vector<Index> rows;  ///< Positions among the known rows, rising.
  std::vector<double> targets;
  Answers answers;
  AnswerScores scores;
  int folds = 0;
  int fits = 0;  ///< Fewer than `folds` where the rows ran past `max_rows`.
};

/// Deals the rows into `folds` at random, each class evenly, and holds out one fold after another
/// until all rows or `Validation::max_rows` are answered. Throws InputError for under 2 folds or
/// rows.
[[nodiscard]] Validation cross_validate(const PredictModel& model, const DataSet& known,
                                        const PredictOptions& options = {}, int folds = 5);

}  // namespace posterity
