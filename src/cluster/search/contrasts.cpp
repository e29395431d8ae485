#include "cluster/search/contrasts.h"

#include <cmath>

namespace posterity {
namespace {

/// Enough for a first guess, which EM then improves.
constexpr int averaging_steps = 6;
/// Rows at zero that each level's mean counts too, lest a rare level make a contrast of its own.
constexpr double level_shrinkage = 2;

/// Removes the mean and the earlier contrasts, scales to variance 1, and returns the spread before.
double standardise_scores(std::vector<double>& scores, std::span<const double> weights,
                          std::span<const Contrast> earlier) {
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    double total = 1e-300;
    for (std::size_t i = 0; i < scores.size(); ++i)
      sum += weights[i] * term(i), total += weights[i];
    return sum / total;
  };
  const double mean = mean_of([&](std::size_t i) { return scores[i]; });
  for (double& score : scores) score -= mean;
  for (const Contrast& other : earlier) {
    const double overlap = mean_of([&](std::size_t i) { return scores[i] * other.scores[i]; });
    for (std::size_t i = 0; i < scores.size(); ++i) scores[i] -= overlap * other.scores[i];
  }
  const double spread = std::sqrt(mean_of([&](std::size_t i) { return scores[i] * scores[i]; }));
  for (double& score : scores) score = spread > 1e-9 ? score / spread : 0;
  return spread;
}

/// Turns the sums of the scores at one column's levels into what each level adds to a row.
void fit_column(std::span<double> sums, std::span<const double> counts, bool ordered) {
  if (!ordered || sums.size() == 2) {
    for (std::size_t l = 0; l < sums.size(); ++l) sums[l] /= counts[l] + level_shrinkage;
    return;
  }
  double cells = 1e-300;
  double centre = 0;
  for (std::size_t l = 0; l < sums.size(); ++l) cells += counts[l], centre += counts[l] * l;
  centre /= cells;
  double product = 0;
  double square = level_shrinkage;
  for (std::size_t l = 0; l < sums.size(); ++l) {
    product += sums[l] * (l - centre);
    square += counts[l] * (l - centre) * (l - centre);
  }
  for (std::size_t l = 0; l < sums.size(); ++l) sums[l] = product / square * (l - centre);
}

}  // namespace

Contrast leading_contrast(const LevelRows& rows, std::span<const double> weights,
                          std::span<const Contrast> earlier, Random& random) {
  const LevelPrior& prior = *rows.prior;
  std::vector<double> counts;
  count_levels(rows, weights.data(), counts);
  std::vector<double> values(counts.size());
  for (double& value : values) value = random.uniform(-1, 1);
  Contrast contrast{std::vector<double>(rows.count)};
  std::vector<double> weighted(rows.count);
  for (int step = 0;; ++step) {
    values.back() = 0;
    for (Index i = 0; i < rows.count; ++i) {
      double sum = 0;
      for (const std::int32_t level : rows.row(i)) sum += values[level];
      contrast.scores[i] = sum;
    }
    contrast.strength = standardise_scores(contrast.scores, weights, earlier);
    if (step == averaging_steps) return contrast;
    for (Index i = 0; i < rows.count; ++i) weighted[i] = weights[i] * contrast.scores[i];
    count_levels(rows, weighted.data(), values);
    for (int j = 0; j < rows.columns; ++j) {
      const int size = prior.first[j + 1] - prior.first[j];
      fit_column(std::span(values).subspan(prior.first[j], size),
                 std::span(counts).subspan(prior.first[j], size), prior.ordered[j]);
    }
  }
}

double chance_strength(const LevelRows& rows) {
  const LevelPrior& prior = *rows.prior;
  double freedom = 0;
  for (int j = 0; j < rows.columns; ++j) {
    freedom += prior.ordered[j] ? 1 : prior.first[j + 1] - prior.first[j] - 1;
  }
  return std::pow(1 + std::sqrt(freedom / static_cast<double>(rows.count)), 2);
}

}  // namespace posterity
