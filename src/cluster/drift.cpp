// Compares new rows with a fit's, column by column, by the total variation between their bins.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/text.h"
#include "plot/wording.h"
#include "posterity/analysis.h"
#include "posterity/random.h"

namespace posterity {
namespace {

// With as many on each side, chance explains less than half of the least drift.
constexpr Index drift_sample_rows = 2000;
// The share of the cells that must have moved: a normal column's shift by half a standard
// deviation.
constexpr double least_drift = 0.2;
// The most that a table from the fit's source may risk a warning, over all its columns.
constexpr double false_alarm_chance = 1e-3;
constexpr Index drifts_described = 5;

// One row at random from each of so many equal stretches.
std::vector<Index> drift_sample(Index rows) {
  const Index count = std::min(rows, drift_sample_rows);
  std::vector<Index> sample(count);
  Random random(0);
  for (Index r = 0; r < count; ++r) {
    const Index start = r * rows / count;
    sample[r] = start + random.below((r + 1) * rows / count - start);
  }
  return sample;
}

// The deciles. One that repeats is set off from the values below it, as a flag's 1 from a rare 0.
std::vector<double> bin_edges(MatrixView points, std::span<const Index> rows, Index j) {
  std::vector<double> values;
  for (const Index i : rows) {
    if (std::isfinite(points(i, j))) values.push_back(points(i, j));
  }
  std::ranges::sort(values);
  std::vector<double> edges;
  for (std::size_t tenth = 1; tenth < 10 && !values.empty(); ++tenth) {
    const double edge = values[tenth * values.size() / 10];
    const auto first = std::ranges::lower_bound(values, edge);
    if (!edges.empty() && edges.back() == edge && first != values.begin())
      edges.push_back(first[-1]);
    edges.push_back(edge);
  }
  std::ranges::sort(edges);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  return edges;
}

std::vector<double> bin_counts(MatrixView points, std::span<const Index> rows, Index j,
                               std::span<const double> edges, const Variable& variable) {
  const Index bins = variable.is_category() ? std::ssize(variable.levels) : std::ssize(edges);
  std::vector<double> counts(bins + 2);
  for (const Index i : rows) {
    const double value = points(i, j);
    if (std::isnan(value)) {
      ++counts.back();
    } else if (variable.is_category()) {
      ++counts[value >= 0 && value < static_cast<double>(bins) ? static_cast<Index>(value) : bins];
    } else {
      ++counts[std::ranges::lower_bound(edges, value) - edges.begin()];
    }
  }
  return counts;
}

// Turns counts into shares, and returns their sum.
double to_shares(std::vector<double>& counts) {
  const double total = std::reduce(counts.begin(), counts.end());
  for (double& count : counts) count /= total;
  return total;
}

// The plainest change: in the gaps, in a level, or in the cells above an edge.
std::string plainest_change(const Variable& variable, std::span<const double> edges,
                            std::vector<double> now, std::vector<double> then) {
  const Index gaps = std::ssize(now) - 1;
  if (!variable.is_category()) {
    for (std::vector<double>* shares : {&now, &then}) {
      std::partial_sum(shares->begin(), shares->begin() + gaps - 1, shares->begin());
    }
  }
  Index best = gaps;
  for (Index b = 0; b < gaps; ++b) {
    if (std::abs(now[b] - then[b]) > std::abs(now[best] - then[best]) + 1e-9) best = b;
  }
  std::string what = "missing";
  if (best < gaps && variable.is_category()) {
    what = best + 1 < gaps ? in_quotes(variable.levels[best]) : "new levels";
  } else if (best < gaps && !edges.empty()) {
    what = best + 1 < gaps ? fmt::format("at most {:.6g}", edges[best])
                           : fmt::format("over {:.6g}", edges.back());
  }
  return fmt::format("{} of its cells are {}, against {} then", percent(now[best]), what,
                     percent(then[best]));
}

void require_variables(MatrixView points, std::size_t count) {
  if (static_cast<Index>(count) == points.cols()) return;
  throw InputError(
      fmt::format("the table has {} columns, but {} are described.", points.cols(), count));
}

}  // namespace

std::vector<ColumnBaseline> column_baselines(MatrixView points,
                                             std::span<const Variable> variables) {
  require_variables(points, variables.size());
  const std::vector<Index> rows = drift_sample(points.rows());
  std::vector<ColumnBaseline> baselines(points.cols());
  for (Index j = 0; j < points.cols(); ++j) {
    if (!variables[j].is_category()) baselines[j].edges = bin_edges(points, rows, j);
    baselines[j].counts = bin_counts(points, rows, j, baselines[j].edges, variables[j]);
  }
  return baselines;
}

Diagnostics find_drift(std::span<const ColumnBaseline> baselines, MatrixView points,
                       std::span<const Variable> variables) {
  if (baselines.empty() || points.rows() < least_drift_rows) return {};
  require_variables(points, variables.size());
  require_variables(points, baselines.size());
  struct Drift {
    double distance;
    std::string name;
    std::string change;
  };
  std::vector<Drift> drifts;
  const std::vector<Index> rows = drift_sample(points.rows());
  for (Index j = 0; j < points.cols(); ++j) {
    std::vector<double> then = baselines[j].counts;
    std::vector<double> now = bin_counts(points, rows, j, baselines[j].edges, variables[j]);
    if (then.size() != now.size()) {
      throw InputError(
          fmt::format("the baseline of {} is of another column.", in_quotes(variables[j].name)));
    }
    const double spread = 1 / to_shares(now) + 1 / to_shares(then);
    double distance = 0;
    double bins = 0;
    for (std::size_t b = 0; b < now.size(); ++b) {
      distance += std::abs(now[b] - then[b]) / 2;
      bins += now[b] + then[b] > 0 ? 1 : 0;
    }
    // Hoeffding's bound on each subset of the bins: P(distance > t) < 2^bins exp(-2 t^2 / spread).
    const double log_tests = bins * std::numbers::ln2 +
                             std::log(static_cast<double>(points.cols()) / false_alarm_chance);
    if (!(distance > std::max(least_drift, std::sqrt(spread * log_tests / 2)))) continue;
    drifts.push_back({distance, variables[j].name,
                      plainest_change(variables[j], baselines[j].edges, now, then)});
  }

  std::ranges::stable_sort(drifts, std::greater<>(), &Drift::distance);
  Diagnostics warnings;
  std::vector<std::string> others;
  for (Drift& drift : drifts) {
    if (std::ssize(warnings) == drifts_described) {
      others.push_back(std::move(drift.name));
      continue;
    }
    warnings.emplace_back("drift", fmt::format("Column {} has drifted since the fit: {}.",
                                               in_quotes(drift.name), drift.change));
  }
  if (!others.empty()) {
    warnings.emplace_back("drift", fmt::format("These have drifted too: {}.", in_quotes(others)));
  }
  if (!warnings.empty()) {
    warnings.back().advice.push_back(
        {"Check the units and the source of the rows, or fit the clusters again.", {}});
  }
  return warnings;
}

}  // namespace posterity
