#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "cluster/categories.h"
#include "cluster/profile_quantiles.h"
#include "mixture/checks.h"
#include "mixture/column_moments.h"
#include "posterity/analysis.h"

namespace posterity {
namespace {

// Positions from the largest score to the smallest.
std::vector<Index> descending(const std::vector<double>& scores) {
  std::vector<Index> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](Index i) { return scores[i]; });
  return order;
}

// Scaled to average 1, by way of the largest, so that their sum cannot overflow.
std::vector<double> relative_weights(std::span<const double> weights, Index rows) {
  if (weights.empty()) return {};
  const auto is_weight = [](double w) { return w >= 0 && std::isfinite(w); };
  const double largest = std::ranges::max(weights);
  if (std::ssize(weights) != rows || !std::ranges::all_of(weights, is_weight) || largest == 0) {
    throw InputError(
        fmt::format("expected a weight from 0 for each of {} rows, and not all 0.", rows));
  }
  std::vector<double> scaled(weights.begin(), weights.end());
  for (double& weight : scaled) weight /= largest;
  const double mean = std::reduce(scaled.begin(), scaled.end()) / static_cast<double>(rows);
  for (double& weight : scaled) weight /= mean;
  return scaled;
}

void count_rows(const Assignment& assignment, std::span<const double> weights, Profiles& profiles) {
  const Index clusters = assignment.responsibilities.cols();
  profiles.sizes = profiles.uncertain = profiles.outliers = std::vector<Index>(clusters);
  profiles.shares.resize(clusters);
  for (Index i = 0; i < std::ssize(assignment.labels); ++i) {
    const int c = assignment.labels[i];
    ++profiles.sizes[c];
    profiles.uncertain[c] += assignment.responsibilities(i, c) < Profiles::sure ? 1 : 0;
    profiles.outliers[c] += assignment.outliers[i];
    profiles.shares[c] += weights.empty() ? 1 : weights[i];
  }
  for (double& share : profiles.shares) share /= static_cast<double>(assignment.labels.size());
}

// V^2 = (sum of n_cl^2 / (n_c n_l) - 1) / (min(clusters, levels) - 1), over those that have rows.
double cramers_v(const Matrix& counts, const std::vector<double>& level_totals) {
  double sum = 0;
  Index clusters = 0;
  for (Index c = 0; c < counts.rows(); ++c) {
    const double total = std::reduce(counts.row(c).begin(), counts.row(c).end());
    clusters += total > 0 ? 1 : 0;
    for (Index l = 0; l < counts.cols(); ++l) {
      if (counts(c, l) > 0) sum += counts(c, l) * counts(c, l) / (total * level_totals[l]);
    }
  }
  const Index fewer = std::min(clusters, counts.cols() - std::ranges::count(level_totals, 0));
  return fewer < 2 ? 0 : std::sqrt(std::clamp((sum - 1) / static_cast<double>(fewer - 1), 0., 1.));
}

// tau = (sum of n_cl^2 / n_c - sum of n_l^2 / n) / (n - sum of n_l^2 / n).
double share_between_clusters(const Matrix& counts) {
  const auto purity = [](std::span<const double> row) {
    const double total = std::reduce(row.begin(), row.end());
    return total > 0 ? std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / total : 0;
  };
  std::vector<double> totals(counts.cols());
  double within = 0;
  for (Index c = 0; c < counts.rows(); ++c) {
    within += purity(counts.row(c));
    for (Index l = 0; l < counts.cols(); ++l) totals[l] += counts(c, l);
  }
  if (std::ranges::count(totals, 0) + 2 > counts.cols()) return 0;
  const double variance = std::reduce(totals.begin(), totals.end()) - purity(totals);
  return variance > 0 ? std::clamp((within - purity(totals)) / variance, 0.0, 1.0) : 0;
}

CategoryProfile profile_category(const Category& category, const Assignment& assignment,
                                 std::span<const double> weights) {
  const Index levels = std::ssize(category.levels);
  const auto is_known = [&](int code) { return code >= -1 && code < levels; };
  if (category.codes.size() != assignment.labels.size() ||
      !std::ranges::all_of(category.codes, is_known)) {
    throw InputError(fmt::format("category \"{}\" needs a code from -1 to {} for each of {} rows.",
                                 category.name, levels - 1, assignment.labels.size()));
  }
  Matrix counts(assignment.responsibilities.cols(), levels);
  std::vector<double> totals(levels);
  for (Index i = 0; i < std::ssize(category.codes); ++i) {
    if (category.codes[i] < 0) continue;
    const double weight = weights.empty() ? 1 : weights[i];
    counts(assignment.labels[i], category.codes[i]) += weight;
    totals[category.codes[i]] += weight;
  }
  CategoryProfile result{category.name, {}, counts, cramers_v(counts, totals)};
  for (const Index level : descending(totals)) {
    const Index place = std::ssize(result.levels);
    for (Index c = 0; c < counts.rows(); ++c) result.counts(c, place) = counts(c, level);
    result.levels.push_back(category.levels[level]);
  }
  return result;
}

}  // namespace

Profiles profile(MatrixView points, const Assignment& assignment,
                 std::span<const Category> categories, const ProfileOptions& options) {
  require_matching(points, assignment);
  const std::span<const Variable> variables = options.variables;
  if (!variables.empty() && std::ssize(variables) != points.cols()) {
    throw InputError(fmt::format("the table has {} columns, but there are {} variables.",
                                 points.cols(), variables.size()));
  }
  const std::vector<double> weights = relative_weights(options.weights, points.rows());
  Profiles profiles;
  count_rows(assignment, weights, profiles);
  ColumnMoments moments = column_moments(points, assignment, weights);
  profiles.means = std::move(moments.means);
  profiles.sds = std::move(moments.sds);
  profiles.overall_means = std::move(moments.overall_means);
  profiles.overall_sds = std::move(moments.overall_sds);
  profiles.separation = std::move(moments.separation);
  profiles.shapes.resize(points.cols());
  for (Index j = 0; j < std::ssize(variables); ++j) {
    if (!variables[j].is_category()) continue;
    Context::poll();
    CategoryProfile& category = profiles.categories.emplace_back(
        profile_category(category_in(points, j, variables[j]), assignment, weights));
    category.column = j;
    profiles.shapes[j] = ColumnShape::category;
    profiles.separation[j] = share_between_clusters(category.counts);
    profiles.overall_means[j] = profiles.overall_sds[j] = NAN;
    for (Index c = 0; c < profiles.means.rows(); ++c)
      profiles.means(c, j) = profiles.sds(c, j) = NAN;
  }
  add_quantiles(points, assignment, weights, options.every_median, profiles);
  profiles.ranking = descending(profiles.separation);
  for (const Category& category : categories) {
    profiles.categories.push_back(profile_category(category, assignment, weights));
  }
  std::ranges::stable_sort(profiles.categories, std::greater<>(), &CategoryProfile::association);
  return profiles;
}

std::optional<int> runner_up(std::span<const double> count_posterior, int num_clusters) {
  std::optional<int> best;
  for (int k = 1; k <= std::ssize(count_posterior); ++k) {
    const double to_beat = best ? count_posterior[*best - 1] : 0;
    if (k != num_clusters && count_posterior[k - 1] > to_beat) best = k;
  }
  return best;
}

}  // namespace posterity
