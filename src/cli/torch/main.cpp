// posterity-torch: the subcommands that need libtorch. `posterity` starts it with its own
// arguments.
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>

#include "posterity/train.h"
#include "wrap/wrap.h"

namespace {

/// A line for each checkpoint, and on a terminal a line that counts the steps between them.
auto progress_printer() {
  using Clock = std::chrono::steady_clock;
  return [start = Clock::now(),
          terminal = isatty(STDERR_FILENO) != 0](const posterity::TrainProgress& p) {
    if (p.validation.empty() && (!terminal || p.step % 10 != 0)) return;
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    const std::string line = fmt::format("step {} of {}, {:.0f} s, loss {:.3f}", p.step, p.steps,
                                         elapsed.count(), p.loss);
    if (terminal) fmt::print(stderr, "\r\033[K{}", p.validation.empty() ? line : "");
    if (p.validation.empty()) return;
    fmt::print("{}; {}\n", line, p.validation);
    std::fflush(stdout);
  };
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "wrap") {
    return posterity::wrap::command(argc - 1, argv + 1);
  }
  CLI::App app("Bayesian answers in milliseconds", "posterity");
  app.require_subcommand(1);
  std::string recipe;
  posterity::TrainOptions options{.progress = progress_printer()};
  CLI::App* train = app.add_subcommand("train", "Train a model from a recipe");
  train->add_option("RECIPE", recipe, "A TOML file, such as models/gaussian.toml")->required();
  train->add_option_function<std::string>(
      "--output", [&](const std::string& path) { options.output = path; },
      "The model file to write [the recipe's name, with .safetensors]");
  train->add_option_function<std::string>(
      "--checkpoint", [&](const std::string& path) { options.checkpoint = path; },
      "Where to keep the checkpoint [the output's name, with .checkpoint]");
  train->add_flag("--resume", options.resume, "Continue from the checkpoint");
  train->add_option("--from", options.start_from,
                    "A model whose stages begin the recipe; only the others are run");
  train->add_option_function<std::string>(
      "--snapshots", [&](const std::string& path) { options.snapshots = path; },
      "A folder for the model as it stands after each stage");
  train->add_option("--device", options.device, "cpu, cuda or cuda:N [cpu]");
  train
      ->add_option_function<std::string>(
          "--precision",
          [&](const std::string& name) {
            options.precision =
                name == "float32" ? posterity::Precision::float32 : posterity::Precision::bfloat16;
          },
          "The format of large products [bfloat16 where the hardware has it]")
      ->check(CLI::IsMember({"float32", "bfloat16"}));
  train->add_option("--threads", options.threads, "How many threads to use [all cores]");
  try {
    app.parse(argc, argv);
    fmt::print("Wrote {}\n", posterity::train(recipe, options).string());
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const posterity::InputError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
