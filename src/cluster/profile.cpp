#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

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

void count_rows(const Assignment& assignment, Profiles& profiles) {
  const Index clusters = assignment.responsibilities.cols();
  profiles.sizes = profiles.uncertain = profiles.outliers = std::vector<Index>(clusters);
  for (Index i = 0; i < std::ssize(assignment.labels); ++i) {
    const int c = assignment.labels[i];
    ++profiles.sizes[c];
    profiles.uncertain[c] += assignment.responsibilities(i, c) < Profiles::sure ? 1 : 0;
    profiles.outliers[c] += assignment.outliers[i];
  }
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

CategoryProfile profile_category(const Category& category, const Assignment& assignment) {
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
    ++counts(assignment.labels[i], category.codes[i]);
    ++totals[category.codes[i]];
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
                 std::span<const Category> categories) {
  require_matching(points, assignment);
  Profiles profiles;
  count_rows(assignment, profiles);
  ColumnMoments moments = column_moments(points, assignment);
  profiles.means = std::move(moments.means);
  profiles.sds = std::move(moments.sds);
  profiles.overall_means = std::move(moments.overall_means);
  profiles.overall_sds = std::move(moments.overall_sds);
  profiles.separation = std::move(moments.separation);
  profiles.ranking = descending(profiles.separation);
  for (const Category& category : categories) {
    profiles.categories.push_back(profile_category(category, assignment));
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
