// How well answers match true targets.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "posterity/answers.h"

namespace posterity {
namespace {

constexpr std::array interval_levels{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95};

AnswerScores score_amounts(const Answers& answers, std::span<const double> targets,
                           const std::vector<Index>& rows) {
  const auto count = static_cast<double>(rows.size());
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for (const Index i : rows) sum += term(i);
    return sum / count;
  };
  const auto coverage = [&](double level) {
    return mean_of([&](Index i) { return std::abs(answers.cdfs[i] - 0.5) <= level / 2 ? 1 : 0; });
  };
  // Measured from the first target, so that a constant has a variance of exactly 0.
  const double origin = targets[rows.front()];
  const double centre = mean_of([&](Index i) { return targets[i] - origin; });
  const double variance =
      mean_of([&](Index i) { return std::pow(targets[i] - origin - centre, 2); });
  const double error = mean_of([&](Index i) { return std::pow(targets[i] - answers.means[i], 2); });
  AnswerScores scores{.rows = std::ssize(rows),
                      .nll = -mean_of([&](Index i) { return answers.log_densities[i]; }),
                      .rmse = std::sqrt(error),
                      .r2 = variance > 0 ? 1 - error / variance : NAN,
                      .coverage = coverage(0.9)};
  for (const double level : interval_levels) {
    scores.calibration.promised.push_back(level);
    scores.calibration.observed.push_back(coverage(level));
  }
  return scores;
}

AnswerScores score_classes(const Answers& answers, std::span<const double> targets,
                           const std::vector<Index>& rows) {
  std::vector<int> classes;
  Matrix probabilities(std::ssize(rows), answers.probabilities.cols());
  for (const Index i : rows) {
    std::ranges::copy(answers.probabilities.row(i), probabilities.row(std::ssize(classes)).begin());
    classes.push_back(static_cast<int>(targets[i]));
  }
  const ClassificationScores scores = score_classification(classes, probabilities, 10);
  return {.rows = std::ssize(rows),
          .nll = scores.nll,
          .accuracy = scores.accuracy,
          .ece = scores.ece,
          .calibration = scores.bins};
}

}  // namespace

AnswerScores score(const Answers& answers, std::span<const double> targets) {
  const bool is_regression = answers.task() == Task::regression;
  const Index scorable = is_regression ? std::ssize(answers.cdfs) : answers.rows();
  if (std::ssize(targets) != scorable) {
    throw InputError(fmt::format("there are {}, but {} can be scored.",
                                 counted(std::ssize(targets), "target"),
                                 counted(scorable, "answer")));
  }
  std::vector<Index> rows;
  for (Index i = 0; i < scorable; ++i) {
    if (!std::isnan(targets[i])) rows.push_back(i);
  }
  if (rows.empty()) return {};
  return is_regression ? score_amounts(answers, targets, rows)
                       : score_classes(answers, targets, rows);
}

}  // namespace posterity
