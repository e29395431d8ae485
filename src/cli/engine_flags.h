// The flags that choose a reference engine and score a result. They are inline so that CLI11,
// which is slow to compile, is compiled once.
#pragma once

#include "cli/flags.h"
#include "commands/commands.h"

namespace posterity::cli {

inline void add_engine_flags(CLI::App& command, ClusterRequest& request) {
  using enum Engine;
  const std::map<std::string, Engine> engines{
      {"pfn", pfn}, {"gibbs", gibbs}, {"vi", vi}, {"em", em}, {"kmeans", kmeans}};
  const std::map<std::string, Fill> fills{{"mean", Fill::mean}, {"median", Fill::median}};
  const std::map<std::string, Criterion> criteria{
      {"bic", Criterion::bic}, {"aic", Criterion::aic}, {"silhouette", Criterion::silhouette}};
  EngineOptions& options = request.options.reference;
  const auto add_number = [&](const std::string& flag, std::optional<double>& target,
                              const std::string& help) {
    const auto store = [&target](double value) { target = value; };
    return command.add_option_function<double>(flag, store, help)->type_name("X");
  };
  for (CLI::Option* option : {
           add_choice(command, "--engine", request.options.engine, engines,
                      "The network (pfn, the default), or a method to check it by"),
           add_path(command, "--truth", request.truth,
                    "Score the clusters against this column's classes")
               ->type_name("COLUMN"),
           add_whole_number(command, "--max-clusters", options.max_clusters, 1,
                            "The most clusters that an engine considers; 10 by default"),
           add_choice(command, "--fill", options.fill, fills,
                      "Fill missing cells in before an engine runs"),
           add_path(command, "--start", request.start, "Start an engine from this column's labels")
               ->type_name("COLUMN"),
           command.add_flag("--start-from-network", options.start_from_network,
                            "Start an engine from the network's answer"),
           add_number("--beta", options.beta,
                      "gibbs, vi: the paper's prior in the file's units, such as 0.01"),
           add_whole_number(command, "--restarts", options.restarts, 1,
                            "vi, em, kmeans: starts for each count; 10 by default"),
           add_whole_number(command, "--max-iterations", options.max_iterations, 1,
                            "vi, em, kmeans: of one fit; 100 by default, 300 for kmeans"),
           add_number("--tolerance", options.tolerance,
                      "vi, em: stop at a smaller gain; 0.001 by default"),
           add_choice(command, "--criterion", options.criterion, criteria,
                      "em: how counts are compared; bic by default"),
           add_whole_number(command, "--chains", options.chains, 1, "gibbs: 4 by default"),
           add_whole_number(command, "--sweeps", options.sweeps, 1,
                            "gibbs: recorded by each chain; 200 by default"),
           add_number("--dirichlet-process", options.dirichlet_process,
                      "gibbs: no bound on the count, with this concentration, such as 1"),
           command
               .add_flag("--co-clustering", options.co_clustering,
                         "gibbs: how often each pair of rows shares a cluster")
               ->needs("--json"),
       }) {
    option->group("Checking the network");
  }
}

inline void check_model_is_used(const CLI::App& command, const ClusterOptions& options) {
  if (command.count("--model") > 0 && options.engine != Engine::pfn &&
      !options.reference.start_from_network) {
    throw InputError(
        "--model has no effect beside a reference engine. Leave it out, or add "
        "--start-from-network.");
  }
}

}  // namespace posterity::cli
