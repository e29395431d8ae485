// `posterity evaluate`.
#include <fmt/format.h>

#include "commands/commands.h"
#include "commands/progress_line.h"
#include "commands/steps.h"

namespace posterity::cli {
namespace {

template <class Model>
auto evaluate_with_progress(const EvaluateRequest& request) {
  ProgressLine line;
  EvaluateOptions options = request.options;
  options.progress = [&](double share) { line.show(fmt::format("{:.0f}%", 100 * share)); };
  return evaluate(Model::load(request.model), options);
}

template <class Evaluation>
void deliver_evaluation(const Evaluation& evaluation, const Destinations& to) {
  std::vector<Output> outputs;
  if (to.output) outputs.push_back(table_output(*to.output, text_writer(to_csv(evaluation))));
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(evaluation))});
  if (to.json) outputs.push_back({"-", text_writer(to_json(evaluation))});
  if (shows_summary(to)) outputs.push_back({"-", text_writer(summary_text(evaluation))});
  write_outputs(outputs);
}

}  // namespace

void run_evaluate(const EvaluateRequest& request) {
  check_paths({}, paths_of(request.to), request.model);
  if (is_for_clustering(metadata_of(request.model))) {
    deliver_evaluation(evaluate_with_progress<ClusterModel>(request), request.to);
  } else {
    const PredictEvaluation evaluation = evaluate_with_progress<PredictModel>(request);
    print_warnings(evaluation.warnings);
    deliver_evaluation(evaluation, request.to);
  }
}

}  // namespace posterity::cli
