#include "cluster/report/story.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "cluster/labels.h"

namespace posterity {

std::string column_name(const Findings& findings, Index j) {
  if (!findings.columns.empty()) return findings.columns[j];
  return findings.variables.empty() ? fmt::format("column{}", j + 1) : findings.variables[j].name;
}

std::vector<double> level_shares(const CategoryProfile& category, Index c) {
  const Matrix& counts = category.counts;
  const auto [first, end] = c < counts.rows() ? std::pair(c, c + 1) : std::pair(Index{0}, c);
  std::vector<double> shares(counts.cols());
  for (Index row = first; row < end; ++row) {
    for (Index l = 0; l < counts.cols(); ++l) shares[l] += counts(row, l);
  }
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

Story::Story(const Findings& findings, bool every_median)
    : Findings(findings),
      profiles(profile(points, clustering, categories, {variables, weights, every_median})),
      category_of(points.cols(), -1) {
  for (Index j = 0; j < points.cols() && findings.columns.empty(); ++j) {
    columns.push_back(column_name(findings, j));
  }
  for (Index k = 0; k < std::ssize(profiles.categories); ++k) {
    if (const std::optional<Index> j = profiles.categories[k].column) category_of[*j] = k;
  }
  if (!stability.empty() && std::ssize(stability) != clusters()) {
    throw InputError(fmt::format("there are {}, but {}.", counted(clusters(), "cluster"),
                                 counted(std::ssize(stability), "stability figure")));
  }
  if (std::ssize(columns) != points.cols()) {
    throw InputError(fmt::format("the table has {}, but there are {}.",
                                 counted(points.cols(), "column"),
                                 counted(std::ssize(columns), "name")));
  }
}

std::string Story::headline() const {
  if (from_saved_fit) {
    return fmt::format("{} assigned to {} of {}", counted(points.rows(), "row"),
                       clustering.num_clusters, counted(clusters(), "saved cluster"));
  }
  const std::vector<double>& posterior = clustering.count_posterior;
  const bool has_no_groups =
      clustering.num_clusters == 1 && !posterior.empty() && most_probable(posterior) == 1;
  return fmt::format(
      "{} in {} and {}",
      has_no_groups ? "No clear groups" : counted(clustering.num_clusters, "cluster"),
      counted(points.rows(), "row"), counted(points.cols(), "column"));
}

std::string Story::confidence() const {
  const std::vector<double>& posterior = clustering.count_posterior;
  const int count = clustering.num_clusters;
  if (from_saved_fit || count < 1 || count > std::ssize(posterior)) return "";
  const std::optional<int> second = runner_up(posterior, count);
  if (!second) return "";
  const double rival = posterior[*second - 1];
  const bool are_segments = most_probable(posterior) == 1 && count > 1;
  return fmt::format(
      "{}The probability of {} is {}. The {} is {}, at {}.",
      are_segments ? "There are no clear groups, so these are segments of one. " : "",
      counted(count, "cluster"), chance(posterior[count - 1]),
      rival > posterior[count - 1] ? "most probable count" : "runner-up", *second, chance(rival));
}

std::string Story::doubts() const {
  const Index uncertain = std::reduce(profiles.uncertain.begin(), profiles.uncertain.end());
  const Index outliers = std::reduce(profiles.outliers.begin(), profiles.outliers.end());
  const auto rows_are = [](Index count) {
    return count == 0 ? "No row is" : counted(count, "row") + (count == 1 ? " is" : " are");
  };
  return fmt::format("{} less than {} sure of {} cluster. {} far from every cluster.",
                     rows_are(uncertain), percent(Profiles::sure), uncertain > 1 ? "their" : "its",
                     rows_are(outliers));
}

std::pair<int, int> Story::counts_to_show() const {
  constexpr int reach = 5;
  const std::vector<double>& posterior = clustering.count_posterior;
  const int most = static_cast<int>(posterior.size());
  const int mode = most_probable(posterior);
  const int low = std::max(1, mode - reach);
  int first = mode;
  int last = mode;
  for (int k = low; k <= std::min(most, low + 2 * reach); ++k) {
    if (posterior[k - 1] < 0.005 && k != clustering.num_clusters) continue;
    first = std::min(first, k);
    last = std::max(last, k);
  }
  return {std::max(1, first - 1), std::min(most, last + 1)};
}

std::span<const Index> Story::best_columns(Index count) const {
  return std::span(profiles.ranking).first(std::min(count, points.cols()));
}

std::vector<Index> Story::best_measurements(Index count) const {
  std::vector<Index> best;
  for (const Index j : profiles.ranking) {
    if (std::ssize(best) < count && profiles.shapes[j] <= ColumnShape::skewed) best.push_back(j);
  }
  return best;
}

double Story::centre(Index c, Index j) const {
  if (is_skewed(j)) return profiles.medians(c, j);
  return c < clusters() ? profiles.means(c, j) : profiles.overall_means[j];
}

std::string Story::number(double value, Index j) const {
  if (is_skewed(j)) {  // Three digits, since its values differ in size, and none that is made up.
    return rounded(value, value == std::trunc(value) ? std::max(1.0, value / 100) : value / 100);
  }
  const double within = std::sqrt(std::max(1 - profiles.separation[j], 1e-4));
  return rounded(value, profiles.overall_sds[j] * within / 10);
}

std::string Story::stability_of(Index c) const {
  return std::isnan(stability[c]) ? "–" : fmt::format("{:.2f}", stability[c]);
}

}  // namespace posterity
