#include "mixture/categorical.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log_gamma.h"

namespace posterity {
namespace {

/// Returns the log evidence of all columns, and calls `visit(column, chance)` with the posterior
/// chance that each has shares of its own.
double weigh_columns(const LevelPrior& prior, std::span<const double> counts, const auto& visit) {
  const int levels = prior.missing();
  thread_local std::vector<double> gammas;
  gammas.assign(padded(levels + prior.columns()), 1);
  for (int j = 0; j < prior.columns(); ++j) {
    const double alpha = prior.concentration[j];
    double sum = alpha;
    for (int l = prior.first[j]; l < prior.first[j + 1]; ++l) {
      gammas[l] = alpha * prior.shares[l] + counts[l];
      sum += counts[l];
    }
    gammas[levels + j] = sum;
  }
  log_gamma_in_place(gammas);

  double evidence = 0;
  double factor = 1;
  for (int j = 0; j < prior.columns(); ++j) {
    // ln p(the column's cells | it has shares of its own) - ln p(those cells | it is irrelevant).
    double log_ratio = prior.log_normalisers[j] - gammas[levels + j];
    for (int l = prior.first[j]; l < prior.first[j + 1]; ++l) {
      log_ratio += gammas[l] - counts[l] * prior.log_shares[l];
    }
    // Both hypotheses' terms, over the larger likelihood.
    const double smaller = std::exp(-std::min(std::abs(log_ratio), 700.0));
    const double own = LevelPrior::relevance * (log_ratio > 0 ? 1 : smaller);
    const double both = own + (1 - LevelPrior::relevance) * (log_ratio > 0 ? smaller : 1);
    evidence += std::max(log_ratio, 0.0);
    factor *= both;
    if (factor < 1e-200) evidence += std::log(std::exchange(factor, 1));
    visit(j, own / both);
  }
  return evidence + std::log(factor);
}

}  // namespace

LevelPrior::LevelPrior(std::span<const LevelMap> maps) {
  for (const LevelMap& map : maps) {
    // Groups often agree on a category, but spread over the neighbouring points of a scale.
    const auto levels = static_cast<double>(map.shares.size());
    const double alpha = map.ordered && levels > 2 ? 1 + levels / 2 : 1 + levels / 4;
    double log_normaliser = log_gamma(alpha);
    for (const double share : map.shares) {
      shares.push_back(share);
      log_shares.push_back(std::log(share));
      log_normaliser -= log_gamma(alpha * share);
    }
    first.push_back(static_cast<int>(shares.size()));
    ordered.push_back(map.ordered);
    concentration.push_back(alpha);
    log_normalisers.push_back(log_normaliser);
  }
}

LevelRows read_levels(std::span<const LevelMap> maps, MatrixView points,
                      std::span<const Index> rows) {
  if (maps.empty()) return {};
  LevelRows levels{std::make_shared<const LevelPrior>(maps), static_cast<int>(maps.size()),
                   std::ssize(rows)};
  levels.cells.reserve(rows.size() * maps.size());
  for (const Index row : rows) {
    for (int j = 0; j < levels.columns; ++j) {
      const int level = maps[j].level_of(points(row, maps[j].source));
      levels.cells.push_back(level < 0 ? levels.prior->missing() : levels.prior->first[j] + level);
    }
  }
  return levels;
}

LevelRows select_rows(const LevelRows& rows, std::span<const int> chosen) {
  if (rows.columns == 0) return {};
  LevelRows part{rows.prior, rows.columns, std::ssize(chosen)};
  part.cells.reserve(chosen.size() * rows.columns);
  for (const int i : chosen) {
    part.cells.insert(part.cells.end(), rows.row(i).begin(), rows.row(i).end());
  }
  return part;
}

void count_levels(const LevelRows& rows, const double* weights, std::vector<double>& counts) {
  counts.assign(rows.prior->missing() + 1, 0);
  for (Index i = 0; i < rows.count; ++i) {
    const double weight = weights[i];
    if (weight == 0) continue;
    for (const std::int32_t level : rows.row(i)) counts[level] += weight;
  }
}

double log_evidence(const LevelPrior& prior, std::span<const double> counts) {
  return weigh_columns(prior, counts, [](int /*column*/, double /*chance*/) {});
}

// With r the posterior chance of relevance and q the Dirichlet's predictive over p, a new cell has
// r q + 1 - r. An own cell is left out of r too by the harmonic mean, 1 / (r / q' + 1 - r), where
// q' lacks that cell.
void predict(const LevelPrior& prior, std::span<const double> counts, LevelPredictive& predictive) {
  predictive.probabilities.resize(prior.missing());
  predictive.scores.assign(padded(2 * (prior.missing() + 1)), 1);
  predictive.relevant_columns = 0;
  predictive.log_evidence = weigh_columns(prior, counts, [&](int j, double relevant) {
    predictive.relevant_columns += relevant;
    const double alpha = prior.concentration[j];
    double cells = 0;
    for (int l = prior.first[j]; l < prior.first[j + 1]; ++l) cells += counts[l];
    for (int l = prior.first[j]; l < prior.first[j + 1]; ++l) {
      const double share = prior.shares[l];
      const double own = std::min(counts[l], 1.0);
      const double with = (alpha + counts[l] / share) / (alpha + cells);
      const double without = (alpha + (counts[l] - own) / share) / (alpha + cells - own);
      const double lift = relevant * with + (1 - relevant);
      predictive.probabilities[l] = lift * share;
      predictive.scores[2 * l] = lift;
      predictive.scores[2 * l + 1] = without / (lift * (relevant + (1 - relevant) * without));
    }
  });
  log_in_place(predictive.scores);
}

LevelPredictive fixed_predictive(const LevelPrior& prior, std::vector<double> probabilities) {
  LevelPredictive predictive{std::move(probabilities),
                             std::vector<double>(2 * (prior.missing() + 1))};
  for (int l = 0; l < prior.missing(); ++l) {
    predictive.scores[2 * l] = std::log(predictive.probabilities[l]) - prior.log_shares[l];
  }
  return predictive;
}

void LevelTables::add(const LevelPredictive& predictive) {
  const Index levels = std::ssize(predictive.probabilities) + 1;
  if (count_ % together == 0) scores_.resize(scores_.size() + levels * level_lanes);
  float* pair = &scores_[scores_.size() - levels * level_lanes + 2 * (count_++ % together)];
  for (Index l = 0; l < levels; ++l, pair += level_lanes) {
    pair[0] = static_cast<float>(predictive.scores[2 * l]);
    pair[1] = static_cast<float>(predictive.scores[2 * l + 1]);
  }
}

void LevelTables::sum(const LevelRows& rows, Index first, Index count, Index component,
                      float* sums) const {
  const Index levels = rows.prior->missing() + 1;
  sum_levels(std::span(rows.cells).subspan(first * rows.columns, count * rows.columns),
             rows.columns, &scores_[component / together * levels * level_lanes], sums);
}

void add_level_scores(const LevelRows& rows, const LevelPredictive& predictive, const double* own,
                      double* scores) {
  const double* table = predictive.scores.data();
  for (Index i = 0; i < rows.count; ++i) {
    double plain = 0;
    double gain = 0;
    for (const Index level : rows.row(i)) {
      plain += table[2 * level];
      gain += table[2 * level + 1];
    }
    scores[i] += plain + (own != nullptr ? std::min(own[i], 1.0) * gain : 0);
  }
}

}  // namespace posterity
