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
  std::vector<double> cdfs;  ///< Of a value with a mass of its own, half is counted.
  Matrix probabilities;      ///< For classification: rows by classes.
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
  /// Of two classes: the chance that a row of the second is ranked above a row of the first.
  double auc = NAN;
  double ece = NAN;  ///< The mean gap between that class's probability and its accuracy.
  /// Regression: central intervals of 10% to 95%. Classification: that class, by tenths.
  Reliability calibration = {};
};

/// `answers` were made with these `targets`. `weights` is empty, or has one for each row.
[[nodiscard]] AnswerScores score(const Answers& answers, std::span<const double> targets,
                                 std::span<const double> weights = {});

/// What the known targets say without any input, for each of `targets`: the classes' shares, or a
/// normal distribution. A model is worth having only if it scores better.
[[nodiscard]] Answers constant_guess(const DataSet& known, std::span<const double> targets);

/// Known rows, each answered by a fit that did not see it.
struct Validation {
  static constexpr Index max_rows = 2000;

  std::vector<Index> rows;  ///< Positions among the known rows, rising.
  std::vector<double> targets;
  Answers answers;
  AnswerScores scores;
  AnswerScores constant;  ///< Those of `constant_guess`, on the same folds.
  bool by_time = false;   ///< Whether each fold was a period, answered from the rows before it.
  int folds = 0;
  int fits = 0;  ///< Fewer than `folds` where the rows ran past `max_rows`.
};

/// Deals the rows into `folds` at random, each class evenly, and holds out one fold after another
/// until all rows or `Validation::max_rows` are answered. A subject's rows share a fold, and so do
/// copies of a row. If most of `queries` lie after all the known times, the folds are the last
/// periods instead. Throws InputError for under 2 folds, or if no row can be held out.
[[nodiscard]] Validation cross_validate(const PredictModel& model, const DataSet& known,
                                        const PredictOptions& options = {}, int folds = 5,
                                        MatrixView queries = {});

/// Each input's part in each row's answer: its Shapley value against typical known rows. What is
/// explained is the mean, or the probability of a class.
struct Explanation {
  /// Rows by inputs. A row's sum to its answer less its baseline.
  Matrix contributions;
  /// For each row: the mean answer for the typical rows. It differs only between classes.
  std::vector<double> baselines;
  /// For each row, in classification: the second of two classes, or else its most probable one.
  std::vector<Index> classes;
  /// For each input: the mean size of its contributions.
  std::vector<double> importance;
};

struct RunOptions {
  /// Leave empty to use every core. The result does not depend on it.
  std::optional<int> threads = std::nullopt;
  std::function<void()> poll = {};
};

/// A row costs up to 16 answers for each input, and does not depend on the other rows.
[[nodiscard]] Explanation explain(const Predictor& predictor, MatrixView queries,
                                  const RunOptions& options = {});

/// `count` by rows: each line is one possible outcome of all the rows together, as numbers or
/// classes. A row's draws follow its own distribution, and rows go together as far as they share
/// what is unknown of the function or the trend. A model other than `tabular` reads the known rows
/// again for every value drawn. Throws InputError for the engines `mle`, `nuts` and `svi`.
/// A fit with groups needs `groups`: each row's subject, by any number. They are new subjects, and
/// the rows of each share its effect.
[[nodiscard]] Matrix sample_jointly(const Predictor& predictor, MatrixView queries, Index count,
                                    Random random, const RunOptions& options = {},
                                    std::span<const Index> groups = {});

}  // namespace posterity
