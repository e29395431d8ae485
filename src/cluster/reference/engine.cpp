#include "cluster/reference/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/context.h"
#include "cluster/labels.h"
#include "cluster/reference/problem.h"

namespace posterity {
namespace {

using engines::Problem;
using engines::StandardTable;

constexpr int default_max_clusters = 10;
constexpr Index max_gaussian_columns = 200;

void check_shape(MatrixView points, const ClusterOptions& options) {
  if (points.cols() > max_gaussian_columns) {
    throw InputError(
        Diagnostic("too_many_columns",
                   fmt::format("the table has {} columns, and the engine {} takes at most {}.",
                               points.cols(), engine_name(options.engine), max_gaussian_columns))
            .advise("Choose some with {}.", {{"columns"}}));
  }
}

void check_missing(const StandardTable& table, const ClusterOptions& options) {
  if (table.incomplete_rows == 0) return;
  const auto refuse = [&](std::string_view reason) {
    throw InputError(
        Diagnostic("missing_cells", fmt::format("{} of {} rows have missing cells, {}.",
                                                table.incomplete_rows, table.points.rows(), reason))
            .advise("Set {} to mean or median, or use the network, which integrates them out.",
                    {{"fill"}}));
  };
  if (options.engine == Engine::vi || options.engine == Engine::kmeans) {
    refuse(fmt::format("which the engine {} cannot take (gibbs and em can)",
                       engine_name(options.engine)));
  }
  if (options.reference.criterion == Criterion::silhouette) refuse("so there is no silhouette");
  // Each such row can cost a Cholesky factor for every cluster in every pass.
  const Index columns = table.points.cols();
  if (columns > 10 && table.incomplete_rows * columns * columns * columns > 10'000'000) {
    refuse(fmt::format("which is too many for the engine {} to integrate out in {} columns",
                       engine_name(options.engine), columns));
  }
}

void set_start(std::span<const int> labels, Problem& problem) {
  if (labels.empty()) return;
  const ClusterOptions& options = problem.options;
  if (std::ssize(labels) != problem.table.points.rows()) {
    throw InputError(fmt::format("start_labels has {} entries; expected one for each of {} rows.",
                                 labels.size(), problem.table.points.rows()));
  }
  if (const auto gap = std::ranges::find_if(labels, [](int label) { return label < 0; });
      gap != labels.end()) {
    throw InputError(Diagnostic("missing_label", "")
                         .advise(fmt::format("{{}} is missing or negative in row {}, counted from "
                                             "1. Give every row a label.",
                                             gap - labels.begin() + 1),
                                 {{"start_labels"}}));
  }
  std::map<int, int> dense;
  for (const int label : labels) {
    problem.start.push_back(dense.try_emplace(label, dense.size()).first->second);
  }
  const int count = problem.start_count = static_cast<int>(dense.size());
  const int most = options.reference.max_clusters.value_or(max_engine_clusters);
  if (count > most) {
    throw InputError(fmt::format(
        "the start has {} clusters, and at most {} are allowed. Use a start with fewer.", count,
        most));
  }
  if (options.engine != Engine::gibbs && count != options.num_clusters.value_or(count) &&
      !options.reference.start_from_network) {
    throw InputError(
        Diagnostic("start_count", fmt::format("the start has {} clusters, but {} were asked for.",
                                              count, *options.num_clusters))
            .advise("Leave {} out.", {{"num_clusters"}}));
  }
  problem.max_clusters = std::max(problem.max_clusters, count);
}

// For a table in which no column varies.
EngineAnswer one_cluster(const StandardTable& table) {
  return {.responsibilities = Matrix(table.points.rows(), 1, 1),
          .clusters = {table.restore(1, {}, {})},
          .count_posterior = {1},
          .diagnostics = {.converged = true}};
}

void add_warnings(const Problem& problem, EngineAnswer& answer) {
  const ClusterOptions& options = problem.options;
  const std::vector<int> labels = likeliest(answer.responsibilities);
  const auto found = std::ssize(std::set<int>(labels.begin(), labels.end()));
  if (options.num_clusters && found < *options.num_clusters) {
    answer.warnings.emplace_back(
        "unused_clusters", fmt::format("The fit uses only {} of the {} clusters asked for.", found,
                                       *options.num_clusters));
  }
  const bool searched = options.engine == Engine::gibbs
                            ? !options.reference.dirichlet_process
                            : !options.num_clusters && problem.start.empty();
  if (searched && problem.max_clusters > 1 &&
      std::ssize(answer.count_posterior) == problem.max_clusters &&
      answer.count_posterior.back() > 0.5) {
    answer.warnings.push_back(
        Diagnostic(
            "count_limit",
            fmt::format("The likeliest count is the limit of {}, so there may be more clusters.",
                        problem.max_clusters))
            .advise("Raise {}.", {{"max_clusters"}}));
  }
  for (const Index j : problem.table.kept) {
    if (options.reference.beta &&
        std::abs(problem.table.centre[j]) + problem.table.scale[j] > 1e7) {
      answer.warnings.push_back(
          Diagnostic("prior_scale",
                     "With beta, the prior expects clusters of about unit size near the origin, "
                     "and values beyond 1e7 lose precision against it.")
              .advise("Leave {} out to scale the prior.", {{"beta"}}));
      break;
    }
  }
}

}  // namespace

bool engine_reads_levels(const ClusterOptions& options) {
  // The paper's prior and the silhouette are for numbers.
  return (options.engine == Engine::gibbs || options.engine == Engine::em) &&
         !options.reference.beta && options.reference.criterion != Criterion::silhouette;
}

void check_spread(Index column, double low, double high, double spread) {
  if (spread >= 1e-140 && spread <= 1e140) return;
  throw InputError(
      fmt::format("column {} runs from {} to {}, and this method needs a spread between 1e-140 and "
                  "1e140. Change the column's units.",
                  column + 1, low, high));
}

EngineAnswer run_engine(MatrixView points, const ClusterOptions& options,
                        std::span<const int> network_labels) {
  check_engine_options(options);
  check_shape(points, options);
  const EngineOptions& given = options.reference;
  const StandardTable table(points, options);
  check_missing(table, options);

  Problem problem{.table = table,
                  .options = options,
                  .max_clusters = given.max_clusters.value_or(
                      std::max(default_max_clusters, options.num_clusters.value_or(1)))};
  set_start(given.start_from_network ? network_labels : given.start_labels, problem);

  EngineAnswer answer;
  if (table.kept.empty() && table.discrete.empty()) {
    answer = one_cluster(table);
  } else if (options.engine == Engine::gibbs) {
    answer = engines::sample_partitions(problem);
  } else {
    answer = engines::search_counts(problem);
  }
  answer.columns = table.kept;
  answer.discrete = table.discrete;
  answer.fill = table.fill;
  add_warnings(problem, answer);
  return answer;
}

}  // namespace posterity
