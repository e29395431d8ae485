#include "cli/torch/train.h"

#include <fmt/format.h>

#include "commands/progress_line.h"
#include "plot/json.h"

namespace posterity::cli {
namespace {

std::string state_of(const TrainProgress& progress, double seconds) {
  return fmt::format("step {} of {}, {:.0f} s, loss {:.3f}{}{}", progress.step, progress.steps,
                     seconds, progress.loss, progress.validation.empty() ? "" : "; ",
                     progress.validation);
}

}  // namespace

void run_train(TrainRequest request) {
  if (request.options.output == "-" || request.options.checkpoint == "-") {
    throw InputError("a model and its checkpoint need files, and cannot go to standard output.");
  }
  const Clock::time_point start = Clock::now();
  nlohmann::json checkpoints = nlohmann::json::array();
  std::string last_checkpoint;
  std::optional<ProgressLine> line(std::in_place);
  request.options.progress = [&](const TrainProgress& progress) {
    const double seconds = seconds_since(start);
    if (progress.validation.empty()) return line->show(state_of(progress, seconds));
    line->keep(state_of(progress, seconds));
    last_checkpoint = state_of(progress, seconds) + '\n';
    checkpoints.push_back({{"step", progress.step},
                           {"seconds", seconds},
                           {"loss", progress.loss},
                           {"validation", progress.validation}});
  };
  const std::string model = train(request.recipe, request.options).string();
  line.reset();

  const nlohmann::json result{
      {"model", model}, {"checkpoints", checkpoints}, {"seconds", seconds_since(start)}};
  print_result(request.json ? dump(result) + '\n'
                            : fmt::format("{}Wrote {}\n", last_checkpoint, model));
}

}  // namespace posterity::cli
