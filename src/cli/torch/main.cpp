// posterity-torch: the subcommands that need libtorch. `posterity` starts it with its own
// arguments.
#include <CLI/CLI.hpp>

#include "cli/flags.h"
#include "cli/torch/train.h"
#include "cli/torch/wrap_flags.h"

namespace posterity::cli {
namespace {

void add_train(CLI::App& app, TrainRequest& request) {
  CLI::App& command = *app.add_subcommand("train", train_help);
  TrainOptions& options = request.options;
  command.add_option("RECIPE", request.recipe, "A TOML file, such as models/gaussian.toml")
      ->required()
      ->type_name("");
  add_path(command, "-o,--output", options.output,
           "The model file; by default the recipe's name, with .safetensors")
      ->type_name("PATH");
  add_json_flag(command, request.json);
  add_path(command, "--checkpoint", options.checkpoint,
           "Where to keep it; by default the output's name, with .checkpoint")
      ->type_name("PATH");
  command.add_flag("--resume", options.resume, "Continue from the checkpoint");
  command.add_flag("--overwrite", options.overwrite, "Replace a model that is already there");
  add_path(command, "--from", options.start_from,
           "A model whose stages begin the recipe; only the others are run")
      ->type_name("NAME|PATH");
  add_path(command, "--snapshots", options.snapshots,
           "A folder for the model as it stands after each stage")
      ->type_name("PATH");
  add_device_flag(command, options.device);
  const std::map<std::string, Precision> precisions{{"float32", Precision::float32},
                                                    {"bfloat16", Precision::bfloat16}};
  add_choice(command, "--precision", options.precision, precisions,
             "Of large products; bfloat16 by default where the hardware has it");
  add_whole_number(command, "--seed", options.seed, std::uint64_t{0}, "In place of the recipe's");
  add_threads_flag(command, options.threads);
  command.final_callback([&request] { run_train(request); });
}

int run(int count, char** arguments) {
  CLI::App app(program_help, "posterity");
  app.require_subcommand(1);
  TrainRequest train_request;
  wrap::Request wrap_request;
  add_train(app, train_request);
  add_wrap(app, wrap_request);
  return parse_and_run(app, count, arguments);
}

}  // namespace
}  // namespace posterity::cli

int main(int count, char** arguments) {
  return posterity::cli::run_process([&] { return posterity::cli::run(count, arguments); });
}
