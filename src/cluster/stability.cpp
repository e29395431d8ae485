// Clusterwise stability, after Hennig, "Cluster-wise assessment of cluster stability" (2007).
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "mixture/checks.h"
#include "posterity/analysis.h"
#include "posterity/random.h"

namespace posterity {
namespace {

// 1 - 1 / e: the chance that a bootstrap holds a given row. Its copies would be no new evidence.
constexpr double resampled_share = 0.632;

// An order that follows from the cells, so that resamples do not depend on how a table is arranged.
std::vector<Index> rows_by_content(MatrixView points, std::span<const double> weights) {
  std::vector<std::uint64_t> keys(points.rows());
  for (Index i = 0; i < points.rows(); ++i) {
    for (const double value : points.row(i)) {
      if (!std::isnan(value)) keys[i] += scramble(std::bit_cast<std::uint64_t>(value) + 1);
    }
  }
  std::vector<Index> rows(points.rows());
  std::iota(rows.begin(), rows.end(), 0);
  if (!weights.empty()) std::erase_if(rows, [&](Index i) { return weights[i] == 0; });
  std::ranges::stable_sort(rows, {}, [&](Index i) { return keys[i]; });
  return rows;
}

template <class T>
std::vector<T> entries_at(const std::vector<T>& values, std::span<const Index> rows) {
  std::vector<T> picked(values.empty() ? 0 : rows.size());
  for (std::size_t r = 0; r < picked.size(); ++r) picked[r] = values[rows[r]];
  return picked;
}

Clustering cluster_resample(const ClusterModel& model, MatrixView points, ClusterOptions options,
                            std::span<const Index> rows, std::uint64_t seed) {
  Matrix sample(std::ssize(rows), points.cols());
  for (Index r = 0; r < sample.rows(); ++r)
    std::ranges::copy(points.row(rows[r]), sample.row(r).begin());
  options.seed = seed;
  options.poll = {};  // The context has it.
  options.weights = entries_at(options.weights, rows);
  options.known = entries_at(options.known, rows);
  options.reference.start_labels = entries_at(options.reference.start_labels, rows);
  options.reference.co_clustering = false;
  return cluster(model, sample, options);
}

// For each of the first clusters, its largest Jaccard index with one of the second; NaN if empty.
std::vector<double> best_jaccards(std::span<const int> first, Index clusters,
                                  const Clustering& second) {
  Matrix shared(clusters, second.responsibilities.cols());
  std::vector<double> sizes(shared.cols());
  for (std::size_t r = 0; r < first.size(); ++r) {
    ++shared(first[r], second.labels[r]);
    ++sizes[second.labels[r]];
  }
  std::vector<double> best(clusters, NAN);
  for (Index c = 0; c < clusters; ++c) {
    const double size = std::reduce(shared.row(c).begin(), shared.row(c).end());
    for (Index d = 0; d < shared.cols() && size > 0; ++d) {
      best[c] = std::fmax(best[c], shared(c, d) / (size + sizes[d] - shared(c, d)));
    }
  }
  return best;
}

}  // namespace

std::vector<double> cluster_stability(const ClusterModel& model, MatrixView points,
                                      const Assignment& found, const ClusterOptions& options,
                                      const StabilityOptions& resampling) {
  const Context context(options.threads, options.poll);
  require_matching(points, found);
  if (resampling.resamples < 1) {
    throw InputError(fmt::format("resamples must be at least 1, found {}.", resampling.resamples));
  }
  for (const std::size_t size :
       {options.weights.size(), options.known.size(), options.reference.start_labels.size()}) {
    if (size == 0 || size == found.labels.size()) continue;
    throw InputError(fmt::format("expected a weight or a label for each of {} rows, found {}.",
                                 points.rows(), size));
  }
  const Index clusters = found.responsibilities.cols();
  const std::vector<Index> order = rows_by_content(points, options.weights);
  std::vector<double> sums(clusters);
  std::vector<double> counts(clusters);
  for (int resample = 0; resample < resampling.resamples; ++resample) {
    Context::poll();
    Random random = Random(options.seed).split(resample);
    std::vector<Index> rows;
    std::ranges::copy_if(order, std::back_inserter(rows),
                         [&](Index /*row*/) { return random.chance(resampled_share); });
    std::vector<double> jaccards(clusters);
    try {
      jaccards = best_jaccards(entries_at(found.labels, rows), clusters,
                               cluster_resample(model, points, options, rows, random.bits()));
    } catch (const InputError&) {
      continue;  // Too few rows, or too few distinct ones for the count that was given.
    }
    for (Index c = 0; c < clusters; ++c) {
      if (std::isnan(jaccards[c])) continue;
      sums[c] += jaccards[c];
      ++counts[c];
    }
  }
  for (Index c = 0; c < clusters; ++c) sums[c] /= counts[c];
  return sums;
}

bool is_stability_cheap(MatrixView points, const Assignment& found, const ClusterOptions& options) {
  // By size, not by the clock, so that the same table always gets the same report.
  constexpr Index most_cells = 30'000;
  constexpr Index most_clusters = 20;
  const Index clusters = found.responsibilities.cols();
  return options.engine == Engine::pfn && points.rows() * points.cols() <= most_cells &&
         clusters > 1 && clusters <= most_clusters;
}

}  // namespace posterity
