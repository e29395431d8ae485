#include "posterity/scores.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "metrics/choices.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

void check_sizes(Index targets, Index predictions) {
  if (targets != predictions || targets == 0) {
    throw InputError(
        fmt::format("found {} targets and {} predictions; expected the same number, at least 1.",
                    targets, predictions));
  }
}

void check_probabilities(MatrixView probabilities) {
  constexpr double rounding = 1e-3;  // Lets a table printed to four decimals pass.
  for (Index i = 0; i < probabilities.rows(); ++i) {
    double sum = 0;
    for (const double p : probabilities.row(i)) {
      if (!(p >= 0 && p <= 1 + rounding)) {
        throw InputError(fmt::format("row {}: expected probabilities, found {}.", i, p));
      }
      sum += p;
    }
    if (std::abs(sum - 1) > rounding) {
      throw InputError(fmt::format("row {}: the probabilities sum to {:.6g}, not 1.", i, sum));
    }
  }
}

std::vector<double> entropies(MatrixView probabilities) {
  check_probabilities(probabilities);
  std::vector<double> found(probabilities.rows());
  for (Index i = 0; i < probabilities.rows(); ++i) {
    for (const double p : probabilities.row(i)) found[i] -= p > 0 ? p * std::log(p) : 0;
  }
  return found;
}

}  // namespace

RegressionScores score_regression(std::span<const double> targets, std::span<const double> mean,
                                  std::span<const double> sd) {
  using std::numbers::inv_sqrtpi, std::numbers::pi, std::numbers::sqrt2;
  check_sizes(std::ssize(targets), std::ssize(mean));
  check_sizes(std::ssize(targets), std::ssize(sd));
  constexpr int levels = 10;
  const auto rows = static_cast<double>(targets.size());
  // Entry k counts the targets that the interval of level (k + 1) / 10 is the first to hold.
  std::array<Index, levels + 1> first_inside{};
  RegressionScores scores;
  for (Index i = 0; i < std::ssize(targets); ++i) {
    const double error = targets[i] - mean[i];
    if (!std::isfinite(error) || !std::isfinite(sd[i]) || sd[i] <= 0) {
      throw InputError(fmt::format(
          "row {}: expected a finite target and mean and a positive sd, found {}, {} and {}.", i,
          targets[i], mean[i], sd[i]));
    }
    const double z = std::abs(error) / sd[i];
    const double mass_within = std::erf(z / sqrt2);
    scores.rmse += error * error / rows;
    scores.nll += (std::log(2 * pi) / 2 + std::log(sd[i]) + z * z / 2) / rows;
    scores.crps +=
        (std::abs(error) * mass_within + sd[i] * inv_sqrtpi * (sqrt2 * std::exp(-z * z / 2) - 1)) /
        rows;
    ++first_inside[static_cast<int>(mass_within * levels)];
  }
  scores.rmse = std::sqrt(scores.rmse);
  Index inside = 0;
  for (int k = 1; k < levels; ++k) {
    inside += first_inside[k - 1];
    const double level = static_cast<double>(k) / levels;
    const double share = static_cast<double>(inside) / rows;
    scores.coverage.promised.push_back(level);
    scores.coverage.observed.push_back(share);
    scores.cqm += std::abs(share - level) / levels;
  }
  return scores;
}

ChoiceScores score_choices(std::span<const Choice> choices, int num_bins) {
  if (num_bins < 1 || num_bins > 1'000'000) {
    throw InputError(fmt::format("expected from 1 to 1,000,000 bins, found {}.", num_bins));
  }
  struct Bin {
    double rows = 0;
    double confidence = 0;
    double correct = 0;
  };
  std::vector<Bin> bins(num_bins);
  for (const auto& [probability, is_right] : choices) {
    Bin& bin = bins[std::min(static_cast<int>(std::ceil(probability * num_bins)), num_bins) - 1];
    bin.rows += 1;
    bin.confidence += probability;
    bin.correct += is_right ? 1 : 0;
  }
  const auto rows = static_cast<double>(choices.size());
  ChoiceScores scores;
  for (const Bin& bin : bins) {
    if (bin.rows == 0) continue;
    scores.accuracy += bin.correct;
    scores.ece += std::abs(bin.correct - bin.confidence) / rows;
    scores.bins.promised.push_back(bin.confidence / bin.rows);
    scores.bins.observed.push_back(bin.correct / bin.rows);
  }
  scores.accuracy /= rows;
  return scores;
}

ClassificationScores score_classification(std::span<const int> labels, MatrixView probabilities,
                                          int num_bins) {
  check_sizes(std::ssize(labels), probabilities.rows());
  check_probabilities(probabilities);
  std::vector<Choice> choices;
  const auto rows = static_cast<double>(labels.size());
  ClassificationScores scores;
  for (Index i = 0; i < probabilities.rows(); ++i) {
    const std::span<const double> row = probabilities.row(i);
    if (labels[i] < 0 || labels[i] >= probabilities.cols()) {
      throw InputError(fmt::format("row {}: expected a class from 0 to {}, found {}.", i,
                                   probabilities.cols() - 1, labels[i]));
    }
    scores.nll -= std::log(row[labels[i]]) / rows;
    for (Index c = 0; c < probabilities.cols(); ++c) {
      scores.brier += std::pow(row[c] - (c == labels[i] ? 1 : 0), 2) / rows;
    }
    const auto top = std::ranges::max_element(row);
    choices.push_back({*top, top - row.begin() == labels[i]});
  }
  ChoiceScores top = score_choices(choices, num_bins);
  scores.accuracy = top.accuracy;
  scores.ece = top.ece;
  scores.bins = std::move(top.bins);
  return scores;
}

double ood_auc(MatrixView familiar, MatrixView unfamiliar) {
  if (familiar.rows() == 0 || unfamiliar.rows() == 0 || familiar.cols() != unfamiliar.cols()) {
    throw InputError(fmt::format(
        "found {} by {} familiar probabilities and {} by {} unfamiliar ones; expected some rows of "
        "each, over the same classes.",
        familiar.rows(), familiar.cols(), unfamiliar.rows(), unfamiliar.cols()));
  }
  std::vector<double> known = entropies(familiar);
  std::ranges::sort(known);
  double wins = 0;
  for (const double entropy : entropies(unfamiliar)) {
    const auto tied = std::ranges::equal_range(known, entropy);
    wins +=
        static_cast<double>(tied.begin() - known.begin()) + static_cast<double>(tied.size()) / 2;
  }
  return wins / static_cast<double>(familiar.rows()) / static_cast<double>(unfamiliar.rows());
}

}  // namespace posterity
