#include "cluster/reference/collapsed_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/log_gamma.h"

namespace posterity::engines {
namespace {

// Factors the group's scatter over the first `columns` of the row's order, and whitens the observed
// cells. Returns the log determinant and their squared distance.
std::pair<double, double> whiten_observed(const Group& group, Index columns,
                                          CollapsedModel::PartialRow& row) {
  select_symmetric(group.posterior.scatter, std::span(row.order).first(columns), row.root);
  const double log_determinant = factor_in_place(row.root);
  row.white.resize(columns);
  double distance = 0;
  for (Index a = 0; a < row.observed; ++a) {
    double rest = row.cells[row.order[a]] - group.posterior.mean[row.order[a]];
    for (Index b = 0; b < a; ++b) rest -= row.root(a, b) * row.white[b];
    row.white[a] = rest / row.root(a, a);
    distance += row.white[a] * row.white[a];
  }
  return {log_determinant, distance};
}

}  // namespace

CollapsedModel::CollapsedModel(NormalWishart prior, Index rows, int max_clusters,
                               std::optional<double> dirichlet_process, LevelRows levels)
    : prior_(std::move(prior)),
      levels_(std::move(levels)),
      rows_(rows),
      columns_(std::ssize(prior_.moments.mean)),
      max_clusters_(max_clusters),
      log_count_prior_(rows + 2, -HUGE_VAL) {
  if (dirichlet_process) {
    const double c = *dirichlet_process;
    double log_rising = 0;
    for (Index i = 0; i < rows; ++i) log_rising += std::log(c + static_cast<double>(i));
    for (Index t = 0; t <= rows; ++t) {
      log_count_prior_[t] = static_cast<double>(t) * std::log(c) - log_rising;
    }
  } else {
    for (int t = 0; t <= std::min<Index>(max_clusters, rows); ++t) {
      std::vector<double> terms;
      for (int k = std::max(t, 1); k <= max_clusters; ++k)
        terms.push_back(log_component_term(k, t));
      const double top = std::ranges::max(terms);
      double sum = 0;
      for (const double term : terms) sum += std::exp(term - top);
      log_count_prior_[t] = top + std::log(sum / max_clusters);
    }
  }

  const auto columns = static_cast<double>(columns_);
  for (Index n = 0; n <= rows + columns_; ++n) {
    log_half_gamma_.push_back(
        log_gamma((prior_.degrees + static_cast<double>(n) + 1 - columns) / 2));
  }
  Matrix root = prior_.moments.scatter;
  factor_constant_.push_back(prior_.degrees / 2 * factor_in_place(root));
  for (Index n = 0; n <= rows; ++n) {
    const double weight = prior_.moments.weight + static_cast<double>(n);
    log_size_.push_back(n == 0 ? 0 : std::log(dirichlet_process ? n : n + 1));
    join_constant_.push_back(log_size_[n] + log_half_gamma_[n + columns_] - log_half_gamma_[n] +
                             columns / 2 * std::log(weight / (weight + 1) / std::numbers::pi));
    factor_constant_.push_back(factor_constant_[n] + join_constant_[n]);
  }
  empty_.rows = Moments(columns_);
  if (levels_.columns > 0) empty_.counts.resize(levels_.prior->missing() + 1);
  refresh(empty_);
}

void CollapsedModel::add_levels(Group& group, Index row, double weight) const {
  for (const std::int32_t level : levels_.row(row)) group.counts[level] += weight;
}

double CollapsedModel::log_levels(const Group& group, Index row, bool own) const {
  double sum = 0;
  for (const Index level : levels_.row(row)) {
    sum += group.levels.scores[2 * level] + (own ? group.levels.scores[2 * level + 1] : 0);
  }
  return sum;
}

double CollapsedModel::log_component_term(int components, Index groups) const {
  return log_gamma(components + 1) - log_gamma(components - groups + 1) + log_gamma(components) -
         log_gamma(components + rows_);
}

double CollapsedModel::component_probability(int components, Index groups) const {
  if (components < groups) return 0;
  return std::exp(log_component_term(components, groups) - log_count_prior_[groups]) /
         max_clusters_;
}

void CollapsedModel::refresh(Group& group) const {
  if (levels_.columns > 0) predict(*levels_.prior, group.counts, group.levels);
  group.posterior = prior_.moments;
  group.posterior.add(group.rows);
  group.whitener.set(group.posterior.scatter);
  group.constant = join_constant_[group.size()] - group.whitener.log_determinant / 2;
  group.exponent = (prior_.degrees + group.rows.weight + 1) / 2;
  group.shrink = group.posterior.weight / (group.posterior.weight + 1);
}

double CollapsedModel::log_factor(const Group& group) const {
  return group.levels.log_evidence + factor_constant_[group.size()] -
         (group.exponent - 0.5) * group.whitener.log_determinant;
}

double CollapsedModel::log_join(const Group& group, std::span<const double> x) {
  return group.constant - group.exponent * std::log(1 + group.shrink * group.distance(x));
}

double CollapsedModel::log_rejoin(const Group& group, std::span<const double> x) const {
  // The ratio of the scatter's determinant without x to that with it.
  const double weight = group.posterior.weight;
  const double ratio = std::max(1e-16, 1 - weight / (weight - 1) * group.distance(x));
  return join_constant_[group.size() - 1] - group.whitener.log_determinant / 2 +
         (group.exponent - 1) * std::log(ratio);
}

double CollapsedModel::log_join(const Group& group, PartialRow& row) const {
  const auto [log_determinant, distance] = whiten_observed(group, row.observed, row);
  const Index n = group.size();
  const double exponent = group.exponent - static_cast<double>(columns_ - row.observed) / 2;
  return log_size_[n] + log_half_gamma_[n + row.observed] - log_half_gamma_[n] +
         static_cast<double>(row.observed) / 2 * std::log(group.shrink / std::numbers::pi) -
         log_determinant / 2 - exponent * std::log(1 + group.shrink * distance);
}

void CollapsedModel::draw_missing(const Group& group, PartialRow& row, Random& random) const {
  const double distance = whiten_observed(group, columns_, row).second;
  const double exponent = group.exponent - static_cast<double>(columns_ - row.observed) / 2;
  const double spread = std::sqrt((1 / group.shrink + distance) / (2 * random.gamma(exponent)));
  for (Index a = row.observed; a < columns_; ++a) {
    row.white[a] = spread * random.normal();
    double value = group.posterior.mean[row.order[a]];
    for (Index b = 0; b <= a; ++b) value += row.root(a, b) * row.white[b];
    row.cells[row.order[a]] = value;
  }
}

}  // namespace posterity::engines
