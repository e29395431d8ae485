// The subcommands about models and their priors: `models`, `evaluate` and `sample`.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "base/files.h"
#include "commands/steps.h"
#include "nn/recipe.h"
#include "report/draws.h"
#include "report/models.h"

namespace posterity::cli {
namespace {

// A line on a terminal that is wiped at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_ >= 0) std::fputs("\r\x1b[K", stderr);
  }

  void show(double share) {
    const int percent = static_cast<int>(100 * share);
    if (percent == shown_ || isatty(STDERR_FILENO) == 0) return;
    shown_ = percent;
    std::fprintf(stderr, "\r%d%%", percent);
  }

 private:
  int shown_ = -1;
};

template <class Model>
auto evaluate_with_progress(const EvaluateRequest& request) {
  ProgressLine line;
  EvaluateOptions options = request.options;
  options.progress = [&](double share) { line.show(share); };
  return evaluate(Model::load(request.model), options);
}

template <class Evaluation>
void deliver(const Evaluation& evaluation, const Destinations& to) {
  std::vector<Output> outputs;
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(evaluation))});
  if (to.json) outputs.push_back({"-", text_writer(to_json(evaluation))});
  if (shows_summary(to)) outputs.push_back({"-", text_writer(summary_text(evaluation))});
  write_outputs(outputs);
}

}  // namespace

void run_models(bool json) {
  std::vector<ModelCard> clustering;
  for (const std::string& name : ClusterModel::shipped()) {
    clustering.push_back(ClusterModel::load(name).card());
  }
  std::vector<PredictCard> prediction;
  for (const std::string& name : PredictModel::shipped()) {
    prediction.push_back(PredictModel::load(name).card());
  }
  write_outputs({{"-", text_writer((json ? models_json : models_text)(clustering, prediction))}});
}

void run_evaluate(const EvaluateRequest& request) {
  check_paths({request.model}, paths_of(request.to));
  if (is_for_clustering(metadata_of(request.model))) {
    deliver(evaluate_with_progress<ClusterModel>(request), request.to);
  } else {
    const PredictEvaluation evaluation = evaluate_with_progress<PredictModel>(request);
    print_warnings(evaluation.warnings);
    deliver(evaluation, request.to);
  }
}

void run_sample(SampleRequest request) {
  Destinations& to = request.to;
  if (paths_of(to).empty()) to.output = "-";
  check_paths({request.source}, paths_of(to));
  request.options.sets = request.sets.value_or(to.report ? 12 : 1);
  const bool is_recipe = request.source.ends_with(".toml");
  const Metadata model = is_recipe
                             ? parse_recipe(read_file(request.source), request.source).metadata
                             : metadata_of(request.source);
  Draws draws;
  try {
    draws =
        is_recipe ? draw_sets(model, request.options) : draw_sets(request.source, request.options);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", request.source, error.what()));
  }

  std::vector<Output> outputs;
  if (to.output)
    outputs.push_back({*to.output, [&](const TextSink& sink) { write_csv(draws, sink); }});
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(draws))});
  if (to.json) outputs.push_back({"-", [&](const TextSink& sink) { write_json(draws, sink); }});
  write_outputs(outputs);
}

}  // namespace posterity::cli
