#include <array>
#include <initializer_list>

#include "base/option_checks.h"
#include "cluster/reference/engine.h"

namespace posterity {
namespace {

void check_readers(const ClusterOptions& options) {
  const auto only_for = [&](std::string_view name, bool is_set,
                            std::initializer_list<Engine> readers) {
    if (is_set) require_reader(name, options.engine, readers, engine_name);
  };
  using enum Engine;
  const EngineOptions& given = options.reference;
  only_for("weights", !options.weights.empty(), {pfn});
  only_for("known", !options.known.empty(), {pfn});
  only_for("max_clusters", given.max_clusters.has_value(), {gibbs, vi, em, kmeans});
  only_for("fill", given.fill.has_value(), {gibbs, vi, em, kmeans});
  only_for("start_labels", !given.start_labels.empty(), {gibbs, vi, em, kmeans});
  only_for("start_from_network", given.start_from_network, {gibbs, vi, em, kmeans});
  only_for("beta", given.beta.has_value(), {gibbs, vi});
  only_for("restarts", given.restarts.has_value(), {vi, em, kmeans});
  only_for("max_iterations", given.max_iterations.has_value(), {vi, em, kmeans});
  only_for("tolerance", given.tolerance.has_value(), {vi, em});
  only_for("criterion", given.criterion.has_value(), {em});
  only_for("chains", given.chains.has_value(), {gibbs});
  only_for("sweeps", given.sweeps.has_value(), {gibbs});
  only_for("dirichlet_process", given.dirichlet_process.has_value(), {gibbs});
  only_for("co_clustering", given.co_clustering, {gibbs});
}

template <class T>
void check_range(std::string_view name, std::optional<T> value, T low, T high) {
  if (value) require_option_range(name, *value, low, high);
}

void check_ranges(const ClusterOptions& options) {
  const EngineOptions& given = options.reference;
  check_range("num_clusters", options.num_clusters, 1, max_engine_clusters);
  check_range("max_clusters", given.max_clusters, 1, max_engine_clusters);
  check_range("beta", given.beta, 1e-12, 1e12);
  check_range("restarts", given.restarts, 1, 1'000'000);
  check_range("max_iterations", given.max_iterations, 1, 1'000'000);
  check_range("tolerance", given.tolerance, 0.0, 1e12);
  check_range("chains", given.chains, 1, 64);
  check_range("sweeps", given.sweeps, 4, 1'000'000);
  check_range("dirichlet_process", given.dirichlet_process, 1e-12, 1e3);
}

void check_conflicts(const ClusterOptions& options) {
  const auto overrides = [](std::string_view name, bool is_set, std::string_view other,
                            bool other_is_set) {
    if (!is_set || !other_is_set) return;
    throw InputError(Diagnostic("unused_option", "")
                         .advise("{} has no effect beside {}. Leave one of them out.",
                                 {{std::string(other)}, {std::string(name)}}));
  };
  const EngineOptions& given = options.reference;
  const bool has_labels = !given.start_labels.empty();
  const bool has_start = has_labels || given.start_from_network;
  const std::string_view start = has_labels ? "start_labels" : "start_from_network";
  overrides("start_labels", has_labels, "start_from_network", given.start_from_network);
  overrides(start, has_start, "restarts", given.restarts.has_value());
  overrides("dirichlet_process", given.dirichlet_process.has_value(), "max_clusters",
            given.max_clusters.has_value());
  if (options.engine == Engine::gibbs) {
    if (options.num_clusters && given.max_clusters) {
      check_range("num_clusters", options.num_clusters, 1, *given.max_clusters);
    }
    return;
  }
  const bool count_is_fixed = has_start || options.num_clusters;
  const std::string_view fixer = has_start ? start : "num_clusters";
  overrides(fixer, count_is_fixed, "max_clusters", given.max_clusters.has_value());
  overrides(fixer, count_is_fixed, "criterion", given.criterion.has_value());
}

}  // namespace

std::string_view engine_name(Engine engine) {
  constexpr std::array<std::string_view, 5> names = {"pfn", "gibbs", "vi", "em", "kmeans"};
  return names.at(static_cast<std::size_t>(engine));
}

void check_engine_options(const ClusterOptions& options) {
  check_readers(options);
  if (options.engine == Engine::pfn) return;
  check_ranges(options);
  check_conflicts(options);
}

}  // namespace posterity
