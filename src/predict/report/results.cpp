#include "predict/report/results.h"

#include <fmt/format.h>

#include "plot/json.h"
#include "predict/report/story.h"

namespace posterity {
namespace {

using nlohmann::json;

template <class T>
json or_null(const std::optional<T>& value) {
  return value ? json(*value) : json();
}

json figures_json(const AnswerScores& scores, const DataSet& known) {
  json object{{"nll", scores.nll}};
  if (known.num_classes == 2) object["auc"] = scores.auc;
  object.update(known.task() == Task::regression
                    ? json{{"rmse", scores.rmse}, {"r2", scores.r2}, {"coverage", scores.coverage}}
                    : json{{"accuracy", scores.accuracy}, {"ece", scores.ece}});
  return object;
}

json scores_json(const AnswerScores& scores, const AnswerScores& constant, const DataSet& known) {
  json object = figures_json(scores, known);
  object.update({{"rows", scores.rows},
                 {"calibration", reliability_json(scores.calibration)},
                 {"constant", figures_json(constant, known)}});
  return object;
}

void write_explanation(const PredictStory& story, JsonWriter& writer) {
  const Explanation& explanation = *story.explanation;
  writer.matrix("contributions", explanation.contributions);
  if (story.known.data.num_classes <= 2) return;
  writer.column("baseline", {explanation.baselines.data(), std::ssize(explanation.baselines), 1},
                0);
}

// The keys whose size does not grow with the rows.
json small_keys(const PredictStory& story, double seconds) {
  const Task task = story.known.data.task();
  json keys{{"task", flag_value(task)},
            {"target", story.target().name},
            {"model", story.model.card().name},
            {"known_rows", story.predictor.known().inputs.rows()},
            {"columns", json::array()},
            {"categories", json::array()},
            {"warnings", story.warnings},
            {"seconds", seconds},
            {"times", json::array()}};
  for (const Variable& input : story.inputs()) {
    keys["columns"].push_back(input.name);
    if (input.is_category()) keys["categories"].push_back(input.name);
    if (input.is_time) keys["times"].push_back(input.name);
  }
  if (story.explanation != nullptr) {
    keys["importance"] = story.explanation->importance;
    if (story.known.data.num_classes <= 2) keys["baseline"] = story.explanation->baselines.front();
  }
  if (!story.is_regression()) keys["classes"] = story.target().levels;
  if (story.new_scores.rows > 0)
    keys["scores"] = scores_json(story.new_scores, story.new_constant, story.known.data);
  if (story.validation != nullptr) {
    keys["validation"] =
        scores_json(story.validation->scores, story.validation->constant, story.known.data);
    keys["validation"]["by_time"] = story.validation->by_time;
    keys["validation"]["folds"] = story.validation->folds;
  }
  if (const std::optional<SamplerDiagnostics>& run = story.predictor.diagnostics()) {
    keys["engine"] = {{"name", flag_value(story.engine)},
                      {"converged", run->converged},
                      {"iterations", run->iterations},
                      {"objective", or_null(run->objective)},
                      {"r_hat", or_null(run->r_hat)},
                      {"effective_draws", or_null(run->effective_draws)},
                      {"divergences", or_null(run->divergences)}};
  }
  return keys;
}

std::vector<AddedColumn> answer_columns(const Variable& target, const Answers& answers) {
  std::vector<AddedColumn> columns;
  if (answers.task() == Task::classification) {
    columns.push_back({.name = "predicted",
                       .value = [&](Index i) { return answers.best_class(i); },
                       .levels = target.levels});
    for (Index c = 0; c < answers.probabilities.cols(); ++c) {
      columns.push_back({"probability_" + target.levels[c],
                         [&, c](Index i) { return answers.probabilities(i, c); }, true});
    }
    return columns;
  }
  columns.push_back({"mean", [&](Index i) { return answers.means[i]; }});
  columns.push_back({"sd", [&](Index i) { return answers.sds[i]; }});
  for (Index q = 0; q < answers.quantiles.cols(); ++q) {
    columns.push_back({fmt::format("quantile_{}", answers.levels[q]),
                       [&, q](Index i) { return answers.quantiles(i, q); }});
  }
  if (!answers.log_densities.empty()) {
    columns.push_back({"log_density", [&](Index i) { return answers.log_densities[i]; }});
  }
  return columns;
}

}  // namespace

void write_json(const PredictFindings& findings, double seconds, const TextSink& sink) {
  const PredictStory story(findings);
  JsonWriter writer(small_keys(story, seconds), sink);
  if (story.answers == nullptr) return writer.finish();
  const Answers& answers = *story.answers;
  if (story.is_regression()) {
    const auto write = [&](std::string_view key, const std::vector<double>& values) {
      writer.column(key, {values.data(), std::ssize(values), 1}, 0);
    };
    write("mean", answers.means);
    write("sd", answers.sds);
    writer.object("quantiles", [&] {
      for (Index q = 0; q < answers.quantiles.cols(); ++q) {
        writer.column(fmt::format("{}", answers.levels[q]), answers.quantiles, q);
      }
    });
    if (!answers.log_densities.empty()) write("log_density", answers.log_densities);
  } else {
    writer.list("labels", answers.rows(), 1,
                [&](Index i, std::string& text) { text += std::to_string(answers.best_class(i)); });
    writer.matrix("probabilities", answers.probabilities);
  }
  if (story.explanation != nullptr) write_explanation(story, writer);
  if (story.draws != nullptr) writer.matrix("draws", *story.draws);
  writer.finish();
}

std::vector<AddedColumn> result_columns(const PredictFindings& findings) {
  const Schema& schema = findings.known.schema;
  std::vector<AddedColumn> columns = answer_columns(schema.target, *findings.answers);
  if (const Explanation* explanation = findings.explanation) {
    columns.push_back({"baseline", [explanation](Index i) { return explanation->baselines[i]; }});
    for (Index j = 0; j < std::ssize(schema.inputs); ++j) {
      columns.push_back({"contribution_" + schema.inputs[j].name,
                         [explanation, j](Index i) { return explanation->contributions(i, j); }});
    }
  }
  for (Index d = 0; findings.draws != nullptr && d < findings.draws->rows(); ++d) {
    columns.push_back({.name = fmt::format("draw_{}", d + 1),
                       .value = [draws = findings.draws, d](Index i) { return (*draws)(d, i); },
                       .levels = schema.target.levels});
  }
  return columns;
}

}  // namespace posterity
