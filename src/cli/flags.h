// The kinds of flag, and the flags, that the subcommands share.
#pragma once

#include <CLI/CLI.hpp>
#include <limits>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/stored.h"
#include "commands/process.h"
#include "commands/steps.h"

namespace posterity::cli {

// Both executables show these.
inline constexpr const char* program_help = "Bayesian clustering and prediction in milliseconds.";
inline constexpr const char* train_help = "Train a model from a recipe";
inline constexpr const char* wrap_help = "Give a trained network's predictions their uncertainty";

/// Runs the subcommand that the arguments name, or prints help, and returns the exit status.
inline int parse_and_run(CLI::App& app, int count, char** arguments) {
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    std::ostringstream help;
    if (app.exit(error, help) != 0) return status_bad_input;
    print_result(help.str());
    return 0;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::fputs(app.help().c_str(), stderr);
  return status_bad_input;
}

// CLI11's own conversion reads 010 as octal, and lets an unsigned number wrap around.
template <class Number>
Number whole_number(const std::string& flag, const std::string& text, Number least,
                    Number most = std::numeric_limits<Number>::max()) {
  const std::optional<Number> value = number_in<Number>(text);
  if (!value || *value < least || *value > most) {
    throw InputError(flag + ": expected a whole number from " + std::to_string(least) + " to " +
                     std::to_string(most) + ", found \"" + text + "\".");
  }
  return *value;
}

template <class Number, class Target>
CLI::Option* add_whole_number(CLI::App& command, const std::string& flag, Target& target,
                              Number least, const std::string& help,
                              Number most = std::numeric_limits<Number>::max()) {
  const auto store = [&target, flag, least, most](const std::string& text) {
    target = whole_number(flag, text, least, most);
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name("N");
}

/// A flag whose value is one of the keys of `choices`.
template <class Value, class Target>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name.size() > 1) names += (names.empty() ? "" : "|") + name;
  }
  const auto store = [&target, flag, choices, names](const std::string& text) {
    if (!choices.contains(text)) {
      throw InputError(flag + ": expected " + names + ", found \"" + text + "\".");
    }
    target = choices.at(text);
  };
  return command.add_option_function<std::string>(flag, store, help)->type_name(names);
}

// CLI11 would take a value in square brackets, such as "[mm]", for a list.
inline CLI::Option* add_repeatable(CLI::App& command, const std::string& flag,
                                   std::vector<std::string>& target, const std::string& help) {
  const auto store = [&target](const CLI::results_t& values) {
    target = values;
    return true;
  };
  return command.add_option(flag, store, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

template <class Text>
CLI::Option* add_path(CLI::App& command, const std::string& flag, std::optional<Text>& target,
                      const std::string& help) {
  const auto store = [&target](const std::string& path) { target = path; };
  return command.add_option_function<std::string>(flag, store, help);
}

inline void add_reading_flags(CLI::App& command, ReadOptions& reading) {
  const std::map<std::string, char> separators{
      {"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"pipe", '|'}, {"space", ' '},
      {",", ','},     {";", ';'},         {"\t", '\t'},  {"|", '|'},    {" ", ' '}};
  const std::map<std::string, char> marks{{"point", '.'}, {"comma", ','}, {".", '.'}, {",", ','}};
  for (CLI::Option* option : {
           add_path(command, "--sheet", reading.sheet, "Which sheet of a workbook")
               ->type_name("NAME"),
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

inline void add_column_flags(CLI::App& command, std::vector<std::string>& columns,
                             std::vector<std::string>& ignore) {
  add_repeatable(command, "--columns", columns, "Use only these columns")->type_name("A,B");
  add_repeatable(command, "--ignore", ignore, "Leave these columns out")->type_name("A,B");
}

inline void add_model_flag(CLI::App& command, std::string& model) {
  command.add_option("--model", model, "One of `posterity models`, or a trained file")
      ->type_name("NAME|PATH");
}

inline void add_device_flag(CLI::App& command, std::string& device) {
  command.add_option("--device", device, "cpu by default")->type_name("cpu|cuda|cuda:N");
}

inline void add_threads_flag(CLI::App& command, std::optional<int>& threads) {
  add_whole_number(command, "--threads", threads, 1, "The most to use; every core by default",
                   max_threads);
}

inline void add_run_flags(CLI::App& command, std::uint64_t& seed, std::optional<int>& threads) {
  add_whole_number(command, "--seed", seed, std::uint64_t{0}, "The random seed; 0 by default");
  add_threads_flag(command, threads);
}

inline CLI::Option* add_json_flag(CLI::App& command, bool& json) {
  return command.add_flag("--json", json, "Print JSON in place of the summary");
}

/// --json, --output and --report.
inline void add_result_flags(CLI::App& command, Destinations& to, const std::string& output_help,
                             const std::string& report_help) {
  add_json_flag(command, to.json)->group("Results");
  add_path(command, "-o,--output", to.output, output_help)->type_name("OUT.csv")->group("Results");
  add_path(command, "--report", to.report, report_help)->type_name("OUT.html")->group("Results");
}

}  // namespace posterity::cli
