// `posterity predict` with several targets.
#include <fmt/format.h>

#include "base/files.h"
#include "commands/predict_steps.h"
#include "predict/several/results.h"

namespace posterity::cli {
namespace {

void check_several(const PredictRequest& request) {
  const SamplerOptions& sampler = request.options.reference;
  for (const auto& [is_asked, what] :
       {std::pair(request.explain, "--explain"),
        {request.task == Task::classification, "--task classification"},
        {request.model != PredictModel::shipped().front(), "--model"},
        {request.options.engine != PredictEngine::pfn, "--engine"},
        {sampler.chains || sampler.draws || sampler.warmup || sampler.steps, "A sampler's flag"}}) {
    if (is_asked)
      throw InputError(fmt::format("{} is for one target, and there are several.", what));
  }
}

std::optional<NewFile> read_new_for(const PredictRequest& request, const JointData& known,
                                    const Table* known_table, Warnings& warnings) {
  return read_new_file(request, known.input_variables, known.target_variables, known_table,
                       warnings, [&](const Table& table) { return read_new(table, known); });
}

// Where it was not asked for by name, a table that allows none merely goes without.
std::optional<JointValidation> validate_several(const PredictRequest& request,
                                                const JointPredictor& predictor) {
  const int folds = request.folds.value_or(request.to.report || shows_summary(request.to) ? 5 : 0);
  if (folds == 0) return std::nullopt;
  try {
    return cross_validate(predictor, folds);
  } catch (const InputError& error) {
    if (request.folds || error.diagnostic().code != "too_few_rows") throw;
    return std::nullopt;
  }
}

void deliver_several(const PredictRequest& request, const JointPredictor& predictor,
                     const std::optional<NewFile>& fresh, Clock::time_point start,
                     Warnings& warnings) {
  const Destinations& to = request.to;
  JointFindings findings{.predictor = predictor,
                         .title = file_name(input_name(request.known_file))};
  warnings.add(predictor.warnings(), findings.title);
  JointAnswers answers;
  Matrix draws;
  if (fresh) {
    findings.queries = fresh->rows.inputs;
    findings.title = file_name(fresh->table.source());
    about(fresh->table.source(), [&] {
      warnings.add(predictor.check(findings.queries), findings.title);
      if (request.joint)
        draws = predictor.sample(findings.queries, *request.joint, Random(request.options.seed));
      if (to.json || to.output) answers = predictor.answer(findings.queries);
    });
  }
  const double seconds = seconds_since(start);
  const std::optional<JointValidation> validation = validate_several(request, predictor);
  if (validation) {
    findings.validation = &*validation;
    warnings.add(validation->warnings(predictor.known()));
  }
  if (request.joint && !to.json && !to.output)
    warnings.add(
        {{"unused_draws", "The draws of --joint go to --json or --output, and neither is given."}});
  findings.warnings = warnings.all();

  std::vector<Output> outputs;
  if (to.output && fresh) {
    outputs.push_back(table_output(*to.output, fresh->table,
                                   result_columns(predictor.known(), answers, draws),
                                   fresh->rows.decimal));
  }
  if (to.save) outputs.push_back({*to.save, text_writer(predictor.to_bytes())});
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(findings))});
  if (to.json) {
    outputs.push_back(
        {"-", [&](const TextSink& sink) { write_json(findings, answers, draws, seconds, sink); }});
  }
  if (shows_summary(to)) outputs.push_back({"-", text_writer(summary_text(findings))});
  write_outputs(outputs);
}

}  // namespace

// The new file is read first, so that a fault in it costs no fit.
void predict_several(const PredictRequest& request, const Table& known,
                     std::span<const std::string> targets) {
  check_several(request);
  Warnings warnings;
  KnownJointRows rows = read_known(known, targets, request.choice);
  warnings.add(rows.warnings, file_name(known.source()));
  const std::optional<NewFile> fresh = read_new_for(request, rows.data, &known, warnings);
  const Clock::time_point start = Clock::now();
  const JointPredictor predictor = about(known.source(), [&] {
    return JointPredictor(std::move(rows.data), {.seed = request.options.seed});
  });
  deliver_several(request, predictor, fresh, start, warnings);
}

void predict_several(PredictRequest request, const JointPredictor& saved) {
  check_several(request);
  const JointData& known = saved.known();
  follow_saved_fit(request, known.target_variables, known.missing, known.keep_codes);
  Warnings warnings;
  const std::optional<NewFile> fresh = read_new_for(request, known, nullptr, warnings);
  deliver_several(request, saved, fresh, Clock::now(), warnings);
}

}  // namespace posterity::cli
