#include "posterity/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/context.h"
#include "base/packed.h"
#include "cluster/categories.h"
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

void check_annotations(MatrixView points, const ClusterOptions& options) {
  check_codes(points, options.levels);
  const auto check_size = [&](std::string_view name, std::size_t size) {
    if (size == 0 || size == points.rows()) return;
    throw InputError(fmt::format("{} has {} entries; expected one for each of {} rows.", name, size,
                                 points.rows()));
  };
  check_size("weights", options.weights.size());
  check_size("known", options.known.size());
  const std::vector<double>& weights = options.weights;
  const auto bad =
      std::ranges::find_if(weights, [](double w) { return !(w >= 0) || std::isinf(w); });
  if (bad != weights.end()) {
    throw InputError(
        fmt::format("Row {} (counted from 0) has the weight {}; expected a number from 0.",
                    bad - weights.begin(), *bad));
  }
  if (!weights.empty() && std::ranges::count(weights, 0) + 2 > points.rows()) {
    throw InputError("Clustering needs at least 2 rows with a weight above 0.");
  }
  if (!options.known.empty() && std::ranges::min(options.known) < -1) {
    throw InputError(fmt::format("known holds {}; expected labels from 0, or -1 for none.",
                                 std::ranges::min(options.known)));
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
  check_answer_size(points.rows(), options.num_clusters.value_or(1));
  std::set<int> labels(options.known.begin(), options.known.end());
  labels.erase(-1);
  if (const int most = options.num_clusters.value_or(card.max_clusters);
      std::ssize(labels) > most) {
    throw InputError(fmt::format("There are {} known labels, and there may be only {} clusters.",
                                 labels.size(), most));
  }
}

Diagnostics warnings_for(const ModelCard& card, const CanonicalOrder& order,
                         const std::vector<double>& count_posterior) {
  Diagnostics warnings;
  if (!order.varies())
    return {{"nothing_varies", "No column varies, so all rows form one cluster."}};
  if (std::ssize(order.rows) < card.min_rows) {
    warnings.emplace_back(
        "few_rows",
        fmt::format("The table has {} usable rows, and the {} model was trained on {} or more.",
                    order.rows.size(), card.name, card.min_rows));
  }
  if (order.missing_share > card.max_missing) {
    warnings.emplace_back(
        "many_missing",
        fmt::format("{:.0f}% of the cells are missing, and the {} model was trained on "
                    "up to {:.0f}%.",
                    100 * order.missing_share, card.name, 100 * card.max_missing));
  }
  if (card.max_clusters > 1 && count_posterior.back() > 0.25) {
    warnings.emplace_back(
        "count_limit",
        fmt::format("The posterior piles up at the {} model's limit of {} clusters, so "
                    "the table may hold more.",
                    card.name, count_posterior.size()));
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
  result.fit = std::move(mixture).into_fit();
  return result;
}

/// The engine's Gaussians as a mixture, in units of a thousandth of the columns' spread.
FittedMixture mixture_of(const EngineAnswer& answer, Index table_columns) {
  const std::vector<GaussianCluster>& clusters = answer.clusters;
  const auto count = static_cast<double>(clusters.size());
  FittedMixture mixture{.columns = static_cast<int>(table_columns),
                        .membership = Matrix(std::ssize(clusters), std::ssize(clusters))};
  mixture.space.discrete = answer.discrete;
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
    Component component{.weight = std::max(c.weight, 1e-300), .dof = 1e6, .levels = c.levels};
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
  FittedMixture mixture = answer.columns.empty() && answer.discrete.empty()
                              ? single_point(points)
                              : mixture_of(answer, points.cols());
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

/// A row with a known label is in that label's cluster for certain.
void hold_known_rows(std::span<const int> clusters, Assignment& assignment) {
  for (Index i = 0; i < std::ssize(clusters); ++i) {
    if (clusters[i] < 0) continue;
    std::ranges::fill(assignment.responsibilities.row(i), 0);
    assignment.responsibilities(i, clusters[i]) = 1;
    assignment.labels[i] = clusters[i];
  }
}

Clustering cluster_by_network(const ClusterNetwork& model, MatrixView points,
                              const ClusterOptions& options) {
  check_limits(model.card, points, options);
  const Annotations notes{network_reads_levels(model), options.levels, options.weights,
                          options.known};
  std::optional<CanonicalOrder> sampled = sampled_order(points, notes);
  const CanonicalOrder order = sampled ? std::move(*sampled) : canonical_order(points, notes);
  const auto* slots = dynamic_cast<const SlotModel*>(&model);
  if (slots == nullptr && (!options.weights.empty() || !options.known.empty())) {
    throw InputError(
        fmt::format("The {} model has a token for each row, and takes no weights or "
                    "known labels.",
                    model.card.name));
  }
  if (slots == nullptr && order.varies()) {
    EngineAnswer answer =
        infer_rows(dynamic_cast<const RowModel&>(model), points, order.rows, options);
    std::ranges::move(warnings_for(model.card, order, answer.count_posterior),
                      std::back_inserter(answer.warnings));
    return finish_engine(points, options, std::move(answer));
  }
  SlotAnswer answer;
  if (order.varies()) {
    answer = infer_slots(*slots, points, order, options);
  } else {
    answer = {single_point(points), {1}};
    answer.count_posterior.resize(slots != nullptr ? slots->settings.max_clusters
                                                   : model.card.max_clusters);
  }
  Assignment assignment = assign_rows(answer.mixture, points);
  hold_known_rows(answer.known_clusters, assignment);
  Clustering result =
      finish(points, options, order.rows, std::move(assignment), std::move(answer.mixture),
             warnings_for(model.card, order, answer.count_posterior));
  std::vector<double>& posterior = result.count_posterior = std::move(answer.count_posterior);
  if (options.num_clusters) {
    posterior.resize(std::max<Index>(std::ssize(posterior), *options.num_clusters));
  } else if (slots != nullptr && slots->settings.family == Family::general) {
    // Known labels change the count, and a cluster that no row prefers in the end is none.
    move_mode(posterior, result.num_clusters);
  }
  return result;
}

Clustering cluster_checked(const ClusterNetwork& model, MatrixView points,
                           const ClusterOptions& options) {
  if (options.num_clusters) require_distinct_rows(points, *options.num_clusters);
  if (options.engine == Engine::pfn) return cluster_by_network(model, points, options);
  std::vector<int> start;
  if (options.reference.start_from_network)
    start = cluster_by_network(model, points, options).labels;
  return finish_engine(points, options, run_engine(points, options, start));
}

/// For a model or an engine that has no likelihood for categories. The fit still takes whole rows.
Clustering cluster_numbers(const ClusterNetwork& model, MatrixView points, ClusterOptions options) {
  const std::vector<int> kept = number_columns(options.levels);
  const Matrix numbers = select_columns(points, kept);
  options.levels.clear();
  check_input(numbers, options);
  Clustering result = cluster_checked(model, numbers, options);
  result.warnings.push_back(categories_left_out());

  FittedMixture mixture = FittedMixture::of(result.fit);
  mixture.columns = static_cast<int>(points.cols());
  for (ColumnMap& map : mixture.space.columns) map.source = kept[map.source];
  for (LevelMap& map : mixture.space.discrete) map.source = kept[map.source];
  if (!mixture.fill.empty()) {
    const std::vector<double> fill =
        std::exchange(mixture.fill, std::vector<double>(points.cols()));
    for (std::size_t j = 0; j < kept.size(); ++j) mixture.fill[kept[j]] = fill[j];
  }
  result.fit = std::move(mixture).into_fit();
  return result;
}

}  // namespace

Clustering cluster(const ClusterModel& model, MatrixView points, const ClusterOptions& options) {
  const Context context(options.threads, options.poll);
  check_input(points, options);
  check_annotations(points, options);
  check_engine_options(options);
  const ClusterNetwork& network = ClusterNetwork::of(model);
  if (!fits_categories(model, options) &&
      std::ranges::any_of(options.levels, [](int count) { return count > 0; })) {
    return cluster_numbers(network, points, options);
  }
  return cluster_checked(network, points, options);
}

}  // namespace posterity
