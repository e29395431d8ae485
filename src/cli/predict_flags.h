// The arguments of `predict`, `evaluate` and `sample`. They are inline so that CLI11, which is slow
// to compile, is compiled once.
#pragma once

#include <algorithm>

#include "cli/flags.h"
#include "commands/commands.h"

namespace posterity::cli {

inline void add_task_flag(CLI::App& command, std::optional<Task>& task, const std::string& help) {
  const std::map<std::string, Task> tasks{{"regression", Task::regression},
                                          {"classification", Task::classification}};
  add_choice(command, "--task", task, tasks, help);
}

template <class Target>
void add_sampler_flags(CLI::App& command, Target& engine, SamplerOptions& options,
                       const std::string& help) {
  using enum PredictEngine;
  const std::map<std::string, PredictEngine> engines{
      {"pfn", pfn}, {"exact", exact}, {"mle", mle}, {"nuts", nuts}, {"svi", svi}};
  for (CLI::Option* option : {
           add_choice(command, "--engine", engine, engines, help),
           add_whole_number(command, "--chains", options.chains, 1, "nuts: 4 by default"),
           add_whole_number(command, "--draws", options.draws, 1,
                            "nuts: kept from each chain. svi: from the fit. 500 by default"),
           add_whole_number(command, "--warmup", options.warmup, 0,
                            "nuts: steps that tune each chain; as many as --draws by default"),
           add_whole_number(command, "--steps", options.steps, 1,
                            "mle, svi: the optimiser's steps"),
       }) {
    option->group("Checking the network");
  }
}

inline void add_predict(CLI::App& app, PredictRequest& request) {
  CLI::App& command =
      *app.add_subcommand("predict", "Give the distribution of a target for new rows");
  command
      .add_option("KNOWN_FILE", request.known_file,
                  "Rows with the target, or a fit from --save; - for standard input")
      ->required()
      ->type_name("");
  command.add_option("NEW_FILE", request.new_file, "Rows to predict, with the same inputs")
      ->type_name("");
  command
      .add_option("-t,--target", request.target, "The column to predict, or several numeric ones")
      ->type_name("A[,B]");
  add_task_flag(command, request.task, "Inferred from the target by default");
  add_column_flags(command, request.choice.columns, request.choice.ignore);
  add_repeatable(command, "--categories", request.choice.categories,
                 "Take these columns as categories, even if they hold numbers")
      ->type_name("A,B");
  command.add_option("--weights", request.choice.weights, "The known rows' relative weights")
      ->type_name("COLUMN");
  command
      .add_option("--group", request.choice.group,
                  "Each row's subject; answers and scores are for new ones")
      ->type_name("COLUMN");
  add_model_flag(command, request.model);
  add_run_flags(command, request.options.seed, request.reading.threads);
  add_result_flags(command, request.to, "Write every new row with its prediction",
                   "Write a page with predictive bands and cross-validation");
  add_whole_number(command, "--folds", request.folds, 0,
                   "Cross-validate the known rows; 5 where it is shown, 0 for none")
      ->group("Results");
  command.add_flag("--explain", request.explain, "Give each input's part in each answer")
      ->group("Results");
  add_whole_number(command, "--joint", request.joint, 1,
                   "Draw all new rows and targets, this many times")
      ->group("Results");
  add_path(command, "--save", request.to.save, "Keep the fit, for `posterity predict FIT NEW_FILE`")
      ->group("Results");
  add_reading_flags(command, request.reading);
  command
      .add_flag("--day-first,!--no-day-first", request.choice.day_first,
                "Whether 01/02/2024 is in February")
      ->group("Reading, where the file leaves doubt");
  add_sampler_flags(command, request.options.engine, request.options.reference,
                    "The network (pfn, the default), or a method on the same prior");
  command.final_callback([&request, &command] {
    for (const char* flag : {"--task", "--columns", "--ignore", "--categories", "--weights",
                             "--group", "--model", "--engine", "--day-first", "--save"}) {
      if (command.count(flag) > 0 && !request.fitting_flag) request.fitting_flag = flag;
    }
    run_predict(request);
  });
}

inline void add_evaluate(CLI::App& app, EvaluateRequest& request) {
  CLI::App& command = *app.add_subcommand(
      "evaluate", "Measure a model's accuracy and calibration on fresh draws from its prior");
  command.add_option("MODEL", request.model, "One of `posterity models`, or a trained file")
      ->required()
      ->type_name("");
  EvaluateOptions& options = request.options;
  const auto store_sizes = [&options](const std::string& list) {
    for (std::size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
      end = std::min(list.find(',', start), list.size());
      options.rows.push_back(whole_number("--rows", list.substr(start, end - start), Index{1}));
    }
  };
  command
      .add_option_function<std::string>("--rows", store_sizes,
                                        "The sizes to try; up to 500 by default")
      ->type_name("N,N");
  add_whole_number(command, "--columns", options.columns, Index{1}, "5 by default");
  add_whole_number(command, "--sets", options.sets, 2,
                   "Data sets of each size; 200 by default, 20 beside nuts or svi");
  add_task_flag(command, options.task, "For a model that has both; regression by default");
  add_run_flags(command, options.seed, options.threads);
  add_result_flags(command, request.to, "Write the figures, with a row for each size",
                   "Write a page with the curves");
  add_sampler_flags(command, options.engine, options.reference,
                    "Run this on the same draws; exact by default where the prior has it");
  command.final_callback([&request] { run_evaluate(request); });
}

inline void add_sample(CLI::App& app, SampleRequest& request) {
  CLI::App& command = *app.add_subcommand("sample", "Draw data sets from a prior");
  command
      .add_option("SOURCE", request.source,
                  "A RECIPE.toml, one of `posterity models`, or a trained file")
      ->required()
      ->type_name("");
  DrawOptions& options = request.options;
  add_whole_number(command, "--rows", options.rows, Index{1}, "Of each set; 100 by default");
  add_whole_number(command, "--columns", options.columns, Index{1},
                   "1 for regression by default, and otherwise 2");
  add_whole_number(command, "--sets", request.sets, 1, "1 by default, and 12 with --report");
  add_task_flag(command, options.task, "For a prior that has both; regression by default");
  add_run_flags(command, options.seed, request.threads);
  add_result_flags(command, request.to, "Write the table here, not to standard output",
                   "Write a page that plots the sets");
  command.final_callback([&request] { run_sample(request); });
}

}  // namespace posterity::cli
