#include "cluster/report/story.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"

namespace posterity {

Story::Story(const Findings& findings)
    : Findings(findings), profiles(profile(points, clustering, categories)) {
  for (Index j = 0; j < points.cols() && findings.columns.empty(); ++j) {
    columns.push_back(fmt::format("column{}", j + 1));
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
  return fmt::format("{} in {} and {}", counted(clustering.num_clusters, "cluster"),
                     counted(points.rows(), "row"), counted(points.cols(), "column"));
}

std::string Story::confidence() const {
  const std::vector<double>& posterior = clustering.count_posterior;
  const int count = clustering.num_clusters;
  if (from_saved_fit || count < 1 || count > std::ssize(posterior)) return "";
  const std::optional<int> second = runner_up(posterior, count);
  if (!second) return "";
  const double rival = posterior[*second - 1];
  return fmt::format("The probability of {} is {}. The {} is {}, at {}.", counted(count, "cluster"),
                     chance(posterior[count - 1]),
                     rival > posterior[count - 1] ? "most probable count" : "runner-up", *second,
                     chance(rival));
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
  const int most = static_cast<int>(clustering.count_posterior.size());
  int first = clustering.num_clusters;
  int last = first;
  for (int k = 1; k <= most; ++k) {
    if (clustering.count_posterior[k - 1] < 0.005) continue;
    first = std::min(first, k);
    last = std::max(last, k);
  }
  return {std::max(1, first - 1), std::min(most, last + 1)};
}

std::span<const Index> Story::best_columns(Index count) const {
  return std::span(profiles.ranking).first(std::min(count, points.cols()));
}

std::string Story::number(double value, Index j) const {
  const double within = std::sqrt(std::max(1 - profiles.separation[j], 1e-4));
  return rounded(value, profiles.overall_sds[j] * within / 10);
}

std::string Story::share_of_rows(Index rows) const {
  return percent(static_cast<double>(rows) / static_cast<double>(points.rows()));
}

}  // namespace posterity
