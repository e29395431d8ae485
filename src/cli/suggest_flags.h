// The arguments of `suggest`. They are inline so that CLI11 is compiled once.
#pragma once

#include "cli/flags.h"
#include "commands/suggest.h"

namespace posterity::cli {

inline void add_suggest(CLI::App& app, SuggestRequest& request) {
  CLI::App& command = *app.add_subcommand("suggest", "Propose the next trials of an experiment");
  SuggestOptions& options = request.options;
  command
      .add_option(
          "TRIALS", request.trials_file,
          "A row for each trial so far, with no result if it is running; - for standard input")
      ->type_name("");
  command.add_option("-t,--target", request.choice.target, "The column of results")
      ->required()
      ->type_name("COLUMN");
  command.add_flag("--minimize")->description("Lower results are better");
  command
      .add_flag_callback(
          "--maximize", [&options] { options.goal = Goal::maximize; }, "Higher results are better")
      ->excludes("--minimize");
  add_repeatable(command, "--range", request.ranges,
                 "Or NAME=A,B,C for a category. Add :log or :linear, and :whole or :real. That of "
                 "the trials by default")
      ->type_name("NAME=LOW:HIGH");
  add_whole_number(command, "--count", options.count, 1, "Trials to run side by side; 1 by default",
                   SuggestOptions::max_count);
  add_path(command, "--candidates", request.candidates_file, "Choose among this table's rows")
      ->type_name("FILE");
  add_column_flags(command, request.choice.columns, request.choice.ignore);
  add_repeatable(command, "--categories", request.choice.categories,
                 "Take these columns as categories, even if they hold numbers")
      ->type_name("A,B");
  const std::map<std::string, SuggestEngine> engines{{"gp", SuggestEngine::gp},
                                                     {"pfn", SuggestEngine::pfn}};
  add_choice(command, "--engine", options.engine, engines,
             "A Gaussian process (gp, the default), or the network");
  add_run_flags(command, options.seed, request.reading.threads);
  add_result_flags(command, request.to, "Write the suggestions, as rows to add to the trials",
                   "Write a page with the progress and the effect of each input");
  add_reading_flags(command, request.reading);
  command.final_callback([&request, &command] {
    if (request.options.goal == Goal::minimize && !command.get_option("--minimize")->as<bool>())
      throw InputError(
          "say whether lower or higher results are better: pass --minimize or --maximize.");
    run_suggest(request);
  });
}

}  // namespace posterity::cli
