// The `posterity` command's arguments.
#include <CLI/CLI.hpp>

#include "cli/engine_flags.h"
#include "cli/flags.h"
#include "cli/predict_flags.h"
#include "cli/suggest_flags.h"
#include "commands/commands.h"

namespace posterity::cli {
namespace {

void add_common_flags(CLI::App& command, Destinations& to, ReadOptions& reading,
                      std::uint64_t& seed) {
  add_run_flags(command, seed, reading.threads);
  add_result_flags(command, to, "Write every row with its cluster, probabilities and outlier flag",
                   "Write a page with plots and profiles");
  command.add_flag("--impute", to.impute, "Add a value and a 90% interval for each missing cell")
      ->group("Results");
  add_reading_flags(command, reading);
}

void add_cluster(CLI::App& app, ClusterRequest& request) {
  CLI::App& command = *app.add_subcommand("cluster",
                                          "Find how many groups a table has, and which "
                                          "row is in which");
  command.add_option("FILE", request.file, "A table, or - for standard input")
      ->required()
      ->type_name("");
  add_whole_number(command, "-k,--clusters", request.options.num_clusters, 1,
                   "Make exactly this many clusters");
  add_column_flags(command, request.choice.columns, request.choice.ignore);
  add_repeatable(command, "--categories", request.choice.categories,
                 "Take these columns as categories, even if they hold numbers")
      ->type_name("A,B");
  add_path(command, "--weights", request.weights, "Relative weights of the rows, as a survey's")
      ->type_name("COLUMN");
  add_path(command, "--known", request.known, "Labels for some rows, and blank for the others")
      ->type_name("COLUMN");
  add_model_flag(command, request.model);
  add_common_flags(command, request.to, request.reading, request.options.seed);
  command.add_flag("--stability", request.stability, "Resample to see how well each cluster holds")
      ->group("Results");
  add_path(command, "--save", request.to.save, "Keep the fit for `posterity assign`")
      ->type_name("FIT")
      ->group("Results");
  add_engine_flags(command, request);
  command.final_callback([&command, &request] {
    check_model_is_used(command, request.options);
    run_cluster(request);
  });
}

void add_assign(CLI::App& app, AssignRequest& request) {
  CLI::App& command = *app.add_subcommand("assign", "Label new rows with a saved fit's clusters");
  command.add_option("FIT", request.fit, "A file from `posterity cluster --save`")
      ->required()
      ->type_name("");
  command
      .add_option("FILE", request.file, "A table with the fit's columns, or - for standard input")
      ->required()
      ->type_name("");
  add_path(command, "--weights", request.weights, "Relative weights of the rows, for the profiles")
      ->type_name("COLUMN");
  add_common_flags(command, request.to, request.reading, request.seed);
  command.final_callback([&request] { run_assign(request); });
}

void add_models(CLI::App& app, bool& json) {
  CLI::App& command = *app.add_subcommand("models", "List the shipped models");
  add_json_flag(command, json);
  command.final_callback([&json] { run_models(json); });
}

int run(int count, char** arguments) {
  const std::string_view first = count > 1 ? arguments[1] : "";
  if (first == "train" || first == "wrap") hand_over_to_torch(arguments);

  CLI::App app(program_help, "posterity");
  app.set_version_flag("--version", "posterity " POSTERITY_VERSION);
  app.require_subcommand(0, 1);
  ClusterRequest cluster_request;
  AssignRequest assign_request;
  PredictRequest predict_request;
  SuggestRequest suggest_request;
  EvaluateRequest evaluate_request;
  SampleRequest sample_request;
  bool models_as_json = false;
  add_cluster(app, cluster_request);
  add_assign(app, assign_request);
  add_predict(app, predict_request);
  add_suggest(app, suggest_request);
  add_evaluate(app, evaluate_request);
  add_sample(app, sample_request);
  add_models(app, models_as_json);
  app.add_subcommand("train", train_help);
  app.add_subcommand("wrap", wrap_help);
  return parse_and_run(app, count, arguments);
}

}  // namespace
}  // namespace posterity::cli

int main(int count, char** arguments) {
  return posterity::cli::run_process([&] { return posterity::cli::run(count, arguments); });
}
