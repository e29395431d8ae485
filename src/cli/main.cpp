// The `posterity` command's arguments and exit statuses.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <map>
#include <new>

#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/flags.h"

namespace posterity::cli {
namespace {

constexpr int status_failure = 1;
constexpr int status_bad_input = 2;

void add_reading_flags(CLI::App& command, ReadOptions& reading) {
  const std::map<std::string, char> separators{
      {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"pipe", '|'}, {"space", ' '},
      {",", ','},     {";", ';'},         {"\t", '\t'},  {"|", '|'},    {" ", ' '}};
  const std::map<std::string, char> marks{{"point", '.'}, {"comma", ','}, {".", '.'}, {",", ','}};
  for (CLI::Option* option : {
           add_choice(command, "--separator", reading.separator, separators, "What splits cells"),
           add_choice(command, "--decimal", reading.decimal, marks, "The decimal mark"),
           command.add_flag_callback(
               "--header", [&] { reading.header = true; }, "The first line names the columns"),
           command
               .add_flag_callback(
                   "--no-header", [&] { reading.header = false; }, "The first line is a row")
               ->excludes("--header"),
           add_whole_number(command, "--skip", reading.skip, Index{0}, "Lines above the table"),
           add_whole_number(command, "--skip-footer", reading.skip_footer, Index{0},
                            "Lines below the table"),
           add_repeatable(command, "--missing", reading.missing,
                          "Another spelling of a missing value; may be repeated")
               ->type_name("TEXT"),
           command.add_flag("--keep-codes", reading.keep_codes,
                            "Take -999 and its like as measurements"),
           command
               .add_option("--encoding", reading.encoding, "As iconv names it; UTF-8 by default")
               ->type_name("NAME"),
       }) {
    option->group("Reading, where the file leaves doubt");
  }
}

void add_common_flags(CLI::App& command, Destinations& to, ReadOptions& reading,
                      std::uint64_t& seed) {
  add_whole_number(command, "--seed", seed, std::uint64_t{0}, "The random seed; 0 by default");
  add_whole_number(command, "--threads", reading.threads, 1, "Every core by default");
  for (CLI::Option* option : {
           command.add_flag("--json", to.json, "Print JSON in place of the summary"),
           add_path(command, "-o,--output", to.output,
                    "Write every row with its cluster, probabilities and outlier flag")
               ->type_name("OUT.csv"),
           add_path(command, "--report", to.report, "Write a page with plots and profiles")
               ->type_name("OUT.html"),
           command.add_flag("--impute", to.impute,
                            "Add a value and a 90% interval for each missing cell"),
       }) {
    option->group("Results");
  }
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
  add_repeatable(command, "--columns", request.choice.columns, "Use only these columns")
      ->type_name("A,B");
  add_repeatable(command, "--ignore", request.choice.ignore, "Leave these columns out")
      ->type_name("A,B");
  command.add_option("--model", request.model, "One of `posterity models`, or a trained file")
      ->type_name("NAME|PATH");
  add_common_flags(command, request.to, request.reading, request.options.seed);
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
  add_common_flags(command, request.to, request.reading, request.seed);
  command.final_callback([&request] { run_assign(request); });
}

void add_models(CLI::App& app, bool& json) {
  CLI::App& command = *app.add_subcommand("models", "List the shipped models");
  command.add_flag("--json", json, "Print JSON");
  command.final_callback([&json] { run_models(json); });
}

int run(int count, char** arguments) {
  if (count > 1 && std::string_view(arguments[1]) == "train") hand_over_to_torch(arguments);

  // A reader that leaves early, such as `head`, must not cost the user their files.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  CLI::App app("Bayesian clustering in milliseconds.", "posterity");
  app.set_version_flag("--version", "posterity " POSTERITY_VERSION);
  app.require_subcommand(0, 1);
  ClusterRequest cluster_request;
  AssignRequest assign_request;
  bool models_as_json = false;
  add_cluster(app, cluster_request);
  add_assign(app, assign_request);
  add_models(app, models_as_json);
  app.add_subcommand("train", "Train a model from a recipe");
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : status_bad_input;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::fputs(app.help().c_str(), stderr);
  return status_bad_input;
}

int fail(int status, const char* message) {
  std::fprintf(stderr, "posterity: %s\n", message);
  return status;
}

}  // namespace
}  // namespace posterity::cli

int main(int count, char** arguments) {
  namespace cli = posterity::cli;
  try {
    return cli::run(count, arguments);
  } catch (const posterity::InputError& error) {
    return cli::fail(cli::status_bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return cli::fail(cli::status_failure, "out of memory. Try fewer rows or columns.");
  } catch (const std::exception& error) {
    return cli::fail(cli::status_failure, error.what());
  }
}
