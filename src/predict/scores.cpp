// How well answers match true targets.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "posterity/answers.h"
#include "predict/normal.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr std::array interval_levels{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95};

AnswerScores score_amounts(const Answers& answers, std::span<const double> targets,
                           const std::vector<Index>& rows, std::span<const double> shares) {
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for (const Index i : rows) sum += shares[i] * term(i);
    return sum;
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

// Rows that are ranked alike count half.
double area_under_curve(const Answers& answers, std::span<const double> targets,
                        std::vector<Index> rows, std::span<const double> shares) {
  const auto rank = [&](Index i) { return answers.probabilities(i, 1); };
  std::ranges::stable_sort(rows, {}, rank);
  std::array<double, 2> below{};
  double area = 0;
  for (auto at = rows.begin(); at != rows.end();) {
    std::array<double, 2> tied{};
    for (const double level = rank(*at); at != rows.end() && !(rank(*at) > level); ++at) {
      tied[targets[*at] == 0 ? 0 : 1] += shares[*at];
    }
    area += tied[1] * (below[0] + tied[0] / 2);
    below = {below[0] + tied[0], below[1] + tied[1]};
  }
  return area / (below[0] * below[1]);
}

AnswerScores score_classes(const Answers& answers, std::span<const double> targets,
                           const std::vector<Index>& rows, std::span<const double> shares) {
  // For the calibration's bins, each row is repeated in proportion to its weight.
  const bool are_equal =
      std::ranges::all_of(rows, [&](Index i) { return shares[i] == shares[rows[0]]; });
  const auto repeats = static_cast<double>(rows.size()) * (are_equal ? 1 : 8);
  std::vector<Index> repeated;
  std::vector<int> classes;
  double due = 0.5;
  for (const Index i : rows) {
    due += repeats * shares[i];
    repeated.insert(repeated.end(), static_cast<std::size_t>(due), i);
    classes.resize(repeated.size(), static_cast<int>(targets[i]));
    due -= std::floor(due);
  }
  const ClassificationScores binned =
      score_classification(classes, take_rows(answers.probabilities, repeated), 10);
  AnswerScores scores{.rows = std::ssize(rows),
                      .nll = binned.nll,
                      .accuracy = binned.accuracy,
                      .ece = binned.ece,
                      .calibration = binned.bins};
  if (answers.probabilities.cols() == 2)
    scores.auc = area_under_curve(answers, targets, rows, shares);
  if (are_equal) return scores;
  scores.nll = scores.accuracy = 0;
  for (const Index i : rows) {
    const auto label = static_cast<Index>(targets[i]);
    if (label < 0 || label >= answers.probabilities.cols())
      throw InputError("a target is none of the classes.");
    scores.nll -= shares[i] * std::log(answers.probabilities(i, label));
    scores.accuracy += answers.best_class(i) == label ? shares[i] : 0;
  }
  return scores;
}

}  // namespace

AnswerScores score(const Answers& answers, std::span<const double> targets,
                   std::span<const double> weights) {
  const bool is_regression = answers.task() == Task::regression;
  const Index scorable = is_regression ? std::ssize(answers.cdfs) : answers.rows();
  if (std::ssize(targets) != scorable) {
    throw InputError(fmt::format("there are {}, but {} can be scored.",
                                 counted(std::ssize(targets), "target"),
                                 counted(scorable, "answer")));
  }
  if (!weights.empty() && weights.size() != targets.size()) {
    throw InputError(fmt::format("there are {} for {}.", counted(std::ssize(weights), "weight"),
                                 counted(scorable, "answer")));
  }
  std::vector<Index> rows;
  std::vector<double> shares(scorable, 1);
  std::ranges::copy(weights, shares.begin());
  double total = 0;
  for (Index i = 0; i < scorable; ++i) {
    if (!std::isnan(targets[i]) && shares[i] > 0) rows.push_back(i), total += shares[i];
  }
  if (rows.empty()) return {};
  for (double& share : shares) share /= total;
  return is_regression ? score_amounts(answers, targets, rows, shares)
                       : score_classes(answers, targets, rows, shares);
}

Answers constant_guess(const DataSet& known, std::span<const double> targets) {
  const Index rows = std::ssize(known.targets);
  double total = 0;
  for (Index i = 0; i < rows; ++i) total += known.weight(i);
  if (!(total > 0)) throw InputError("a constant guess needs a known row with some weight.");
  if (known.num_classes > 0) {
    // As if one more row were shared among all the classes.
    const double one_row = 1 / static_cast<double>(rows + 1);
    std::vector<double> shares(known.num_classes, one_row / known.num_classes);
    for (Index i = 0; i < rows; ++i) {
      shares.at(static_cast<Index>(known.targets[i])) += (1 - one_row) * known.weight(i) / total;
    }
    Answers answers{.probabilities = Matrix(std::ssize(targets), known.num_classes)};
    for (Index i = 0; i < answers.rows(); ++i)
      std::ranges::copy(shares, answers.probabilities.row(i).begin());
    return answers;
  }
  double mean = 0;
  double variance = 0;
  for (Index i = 0; i < rows; ++i) mean += known.weight(i) / total * known.targets[i];
  for (Index i = 0; i < rows; ++i)
    variance += known.weight(i) / total * std::pow(known.targets[i] - mean, 2);
  const double sd = std::sqrt(variance);
  Answers answers{std::vector(targets.size(), mean),
                  std::vector(targets.size(), sd),
                  {},
                  Matrix(std::ssize(targets), 0)};
  for (const double y : targets) {
    answers.log_densities.push_back(-std::pow((y - mean) / sd, 2) / 2 - std::log(sd) -
                                    log_root_tau);
    answers.cdfs.push_back(normal_tail((mean - y) / sd));
  }
  return answers;
}

}  // namespace posterity
