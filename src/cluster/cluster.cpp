#include "posterity/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "base/packed.h"
#include "cluster/labels.h"
#include "cluster/networks/rows/model.h"
#include "cluster/reference/engine.h"
#include "cluster/search/infer.h"

namespace posterity {
namespace {

void check_input(MatrixView points, const ClusterOptions& options) {
  if (points.cols() == 0) throw InputError("The table has no column to cluster by.");
  if (points.rows() < 2) {
    throw InputError(fmt::format("Clustering needs at least 2 rows, found {}.", points.rows()));
  }
  constexpr Index most_rows = 100'000'000;
  if (points.rows() > most_rows) {
    throw InputError(
        fmt::format("The table has {} rows, and the limit is {}. Cluster a sample, and "
                    "assign the rest.",
                    points.rows(), most_rows));
  }
  if (options.num_clusters.value_or(1) < 1) {
    throw InputError(
        fmt::format("The number of clusters must be at least 1, found {}.", *options.num_clusters));
  }
  check_finite(points);
  const std::span<const double> cells(points.data(), points.rows() * points.cols());
  if (std::ranges::all_of(cells, [](double x) { return std::isnan(x); })) {
    throw InputError("Every cell of the table is missing.");
  }
}

void check_limits(const ModelCard& card, MatrixView points, const ClusterOptions& options) {
  if (points.cols() > card.max_columns) {
    throw InputError(
        fmt::format("The table has {} columns, and the {} model takes up to {}. Choose "
                    "fewer columns{}.",
                    points.cols(), card.name, card.max_columns,
                    card.name == "gaussian" ? ", or the general model" : ""));
  }
  if (options.num_clusters.value_or(1) > card.max_clusters) {
    throw InputError(fmt::format("The {} model finds up to {} clusters, and {} were asked for.",
                                 card.name, card.max_clusters, *options.num_clusters));
  }
}

Diagnostics warnings_for(const ModelCard& card, const Survey& survey,
                         const std::vector<double>& count_posterior) {
  Diagnostics warnings;
  if (survey.columns.empty())
    return {{"nothing_varies", "No column varies, so all rows form one cluster."}};
  if (std::ssize(survey.rows) < card.min_rows) {
    warnings.emplace_back(
        "few_rows",
        fmt::format("The table has {} usable rows, and the {} model was trained on {} or more.",
                    survey.rows.size(), card.name, card.min_rows));
  }
  if (survey.missing_share > card.max_missing) {
    warnings.emplace_back(
        "many_missing",
        fmt::format("{:.0f}% of the cells are missing, and the {} model was trained on "
                    "up to {:.0f}%.",
                    100 * survey.missing_share, card.name, 100 * card.max_missing));
  }
  if (card.max_clusters > 1 && count_posterior.back() > 0.25) {
    warnings.emplace_back(
        "count_limit",
        fmt::format("The posterior piles up at the {} model's limit of {} clusters, so "
                    "the table may hold more.",
                    card.name, card.max_clusters));
  }
  return warnings;
}

/// For a table in which no column varies: a point in the column of its first value, from which any
/// other value there is an outlier.
FittedMixture single_point(MatrixView points) {
  Index at = 0;
  while (std::isnan(points.data()[at])) ++at;
  const double value = points.data()[at];
  const ColumnMap column{static_cast<int>(at % points.cols()), value,
                         1e-9 * std::abs(value) + 1e-300};
  return {.columns = static_cast<int>(points.cols()),
          .space = {.columns = {column}},
          .components = {{.weight = 1, .dof = 15, .mean = {0}, .scale = {1}}},
          .membership = Matrix(1, 1, 1)};
}

Clustering finish(MatrixView points, const ClusterOptions& options, std::span<const Index> order,
                  Assignment assignment, FittedMixture mixture, Diagnostics warnings) {
  const int filled = options.num_clusters ? fill_empty_clusters(points, *options.num_clusters,
                                                                order, assignment, mixture)
                                          : 0;
  if (filled > 0) {
    warnings.emplace_back(
        "unused_clusters",
        fmt::format("The fit left {} of the {} clusters empty, so each was given one "
                    "record. The fit may label those records otherwise as new rows.",
                    filled, *options.num_clusters));
  }
  order_clusters(assignment, mixture);
  const auto count = static_cast<int>(mixture.membership.cols());
  Clustering result{std::move(assignment), count};
  result.warnings = std::move(warnings);
  result.fit = ClusterFit(std::make_shared<const FittedMixture>(std::move(mixture)));
  return result;
}

/// The engine's Gaussians as a mixture, in units of a thousandth of the columns' spread.
FittedMixture mixture_of(const EngineAnswer& answer, Index table_columns) {
  const std::vector<GaussianCluster>& clusters = answer.clusters;
  const auto count = static_cast<double>(clusters.size());
  FittedMixture mixture{.columns = static_cast<int>(table_columns),
                        .membership = Matrix(std::ssize(clusters), std::ssize(clusters))};
  std::vector<ColumnMap>& maps = mixture.space.columns;
  for (const Index j : answer.columns) {
    double centre = 0;
    double variance = 0;
    for (const GaussianCluster& c : clusters) centre += c.mean[j] / count;
    for (const GaussianCluster& c : clusters) {
      variance += c.covariance(j, j) + (c.mean[j] - centre) * (c.mean[j] - centre);
    }
    maps.push_back({static_cast<int>(j), centre, std::sqrt(variance / count) / 1024});
  }
  for (const GaussianCluster& c : clusters) {
    mixture.membership(std::ssize(mixture.components), std::ssize(mixture.components)) = 1;
    Component component{.weight = std::max(c.weight, 1e-300), .dof = 1e6};
    for (std::size_t a = 0; a < maps.size(); ++a) {
      const ColumnMap& row = maps[a];
      component.mean.push_back((c.mean[row.source] - row.centre) / row.scale);
      for (const ColumnMap& column : std::span(maps).first(a + 1)) {
        component.scale.push_back(c.covariance(row.source, column.source) / row.scale /
                                  column.scale);
      }
    }
    mixture.components.push_back(std::move(component));
  }
  return mixture;
}

Clustering finish_engine(MatrixView points, const ClusterOptions& options, EngineAnswer answer) {
  FittedMixture mixture =
      answer.columns.empty() ? single_point(points) : mixture_of(answer, points.cols());
  mixture.fill = std::move(answer.fill);
  Assignment assignment = assign_rows(mixture, points);
  assignment.responsibilities = std::move(answer.responsibilities);
  assignment.labels = likeliest(assignment.responsibilities);
  Clustering result = finish(points, options, {}, std::move(assignment), std::move(mixture),
                             std::move(answer.warnings));
  result.count_posterior = std::move(answer.count_posterior);
  if (options.engine != Engine::pfn) result.diagnostics = std::move(answer.diagnostics);
  return result;
}

Clustering cluster_by_network(const ClusterNetwork& model, MatrixView points,
                              const ClusterOptions& options) {
  check_limits(model.card, points, options);
  const Survey overview = survey(points);
  if (const auto* rows = dynamic_cast<const RowModel*>(&model); rows && !overview.columns.empty()) {
    EngineAnswer answer = infer_rows(*rows, points, overview.rows, options);
    std::ranges::move(warnings_for(model.card, overview, answer.count_posterior),
                      std::back_inserter(answer.warnings));
    return finish_engine(points, options, std::move(answer));
  }
  SlotAnswer answer;
  if (overview.columns.empty()) {
    answer = {single_point(points), std::vector<double>(model.card.max_clusters)};
    answer.count_posterior[0] = 1;
  } else {
    answer = infer_slots(dynamic_cast<const SlotModel&>(model), points, overview, options);
  }
  Assignment assignment = assign_rows(answer.mixture, points);
  Clustering result =
      finish(points, options, overview.rows, std::move(assignment), std::move(answer.mixture),
             warnings_for(model.card, overview, answer.count_posterior));
  result.count_posterior = std::move(answer.count_posterior);
  return result;
}

}  // namespace

Clustering cluster(const ClusterModel& model, MatrixView points, const ClusterOptions& options) {
  const Context context(options.threads, options.poll);
  check_input(points, options);
  check_engine_options(options);
  if (options.num_clusters) require_distinct_rows(points, *options.num_clusters);
  if (options.engine == Engine::pfn) return cluster_by_network(model.body(), points, options);
  std::vector<int> start;
  if (options.reference.start_from_network) {
    start = cluster_by_network(model.body(), points, options).labels;
  }
  return finish_engine(points, options, run_engine(points, options, start));
}

}  // namespace posterity
