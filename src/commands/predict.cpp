// `posterity predict`.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/context.h"
#include "base/stored.h"
#include "base/text.h"
#include "commands/predict_steps.h"
#include "commands/streaming.h"
#include "posterity/predict_fit.h"
#include "posterity/predict_report.h"
#include "predict/report/results.h"
#include "table/limits.h"

namespace posterity::cli {
namespace {

// Each new row gets a probability for every class.
void check_answer_size(const Table& fresh, Index classes) {
  if (fresh.rows() * classes <= max_table_cells) return;
  throw InputError(
      fmt::format("{}: {} by {} classes are more than the {} probabilities that one run gives.\n"
                  "Split the file.",
                  fresh.source(), counted(fresh.rows(), "row"), with_commas(classes),
                  with_commas(max_table_cells)));
}

bool are_same_rows(const Matrix& a, const Matrix& b) {
  const auto cells = [](const Matrix& m) { return std::span(m.data(), m.rows() * m.cols()); };
  return std::ranges::equal(cells(a), cells(b), [](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y));
  });
}

// A sampler's five more fits take too long to be run unasked, for a terminal.
int folds_for(const PredictRequest& request) {
  const PredictEngine engine = request.options.engine;
  const bool is_slow = engine == PredictEngine::nuts || engine == PredictEngine::svi;
  const bool is_shown = request.to.report || (shows_summary(request.to) && !is_slow);
  return request.folds.value_or(is_shown ? 5 : 0);
}

// A fit starts as every safetensors file does. No table has a zero byte before a brace there.
bool holds_fit(const std::string& path) {
  std::error_code is_no_file;
  std::string start(safetensors_mark.at + 1, ' ');
  if (!std::filesystem::is_regular_file(path, is_no_file)) return false;
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start[safetensors_mark.at - 1] == '\0' && start.ends_with(safetensors_mark.text);
}

void check_request(const PredictRequest& request, bool is_saved) {
  if (request.folds == 1) throw InputError("--folds: expected 0 for none, or at least 2.");
  if (!is_saved && !request.target) {
    throw InputError("--target is required, unless the first file is a fit from --save.");
  }
  if (is_saved && request.fitting_flag) {
    throw InputError(fmt::format("{} is for making a fit, and {} is one already.",
                                 *request.fitting_flag, request.known_file));
  }
  if (request.to.save && request.options.engine != PredictEngine::pfn) {
    throw InputError("--save keeps the fit of a network, and not that of another --engine.");
  }
  for (const auto& [is_asked, flag] : {std::pair(request.to.output.has_value(), "--output"),
                                       {request.explain, "--explain"},
                                       {request.joint.has_value(), "--joint"}}) {
    if (is_asked && !request.new_file)
      throw InputError(fmt::format("{} needs a file of new rows.", flag));
  }
}

std::optional<NewFile> read_new_for(const PredictRequest& request, const KnownRows& known,
                                    const PredictCard& model, const Table* known_table,
                                    Warnings& warnings) {
  const Schema& schema = known.schema;
  std::optional<NewFile> fresh = read_new_file(request, schema.inputs, {&schema.target, 1},
                                               known_table, warnings, [&](const Table& table) {
                                                 check_answer_size(table, known.data.num_classes);
                                                 return read_new(table, schema, model);
                                               });
  if (fresh && fresh->rows.targets == known.data.targets &&
      are_same_rows(fresh->rows.inputs, known.data.inputs)) {
    warnings.add(
        {{"same_rows", "The new rows are the known rows, so their scores flatter the model."}});
  }
  return fresh;
}

/// A fit, and what goes with it until the results are written.
struct PredictRun {
  PredictFit fit;
  std::optional<NewFile> fresh;
  std::string source;  ///< What messages call the known rows.
  double seconds = 0;
};

// The new file is read first, so that a fault in it costs no fit.
PredictRun fit_known_rows(const PredictRequest& request, const Table& table,
                          const std::string& target, Warnings& warnings) {
  const PredictModel model = PredictModel::load(request.model);
  KnownRows known = read_known(table, target, model.card(), request.choice, request.task);
  warnings.add(known.warnings, file_name(table.source()));
  std::optional<NewFile> fresh = read_new_for(request, known, model.card(), &table, warnings);
  const Clock::time_point start = Clock::now();
  const Predictor predictor =
      about(table.source(), [&] { return Predictor(model, known.data, request.options); });
  warnings.add(predictor.warnings(), file_name(table.source()));
  return {{std::move(known), predictor, request.reading.missing, request.reading.keep_codes},
          std::move(fresh),
          table.source(),
          seconds_since(start)};
}

// Empty if the new rows were answered in parts, which ends the work.
std::optional<PredictRun> load_fit(PredictRequest& request, Warnings& warnings) {
  PredictFit fit = PredictFit::load(request.known_file);
  follow_saved_fit(request, {&fit.known.schema.target, 1}, fit.missing, fit.keep_codes);
  warnings.add(fit.predictor.warnings(), file_name(request.known_file));
  if (predict_in_parts(request, fit)) return std::nullopt;
  std::optional<NewFile> fresh =
      read_new_for(request, fit.known, fit.predictor.model().card(), nullptr, warnings);
  return PredictRun{std::move(fit), std::move(fresh), request.known_file};
}

// Where it was not asked for by name, a table that allows none merely goes without.
std::optional<Validation> validate(const PredictRequest& request, const PredictRun& run) {
  const Predictor& predictor = run.fit.predictor;
  const int folds = folds_for(request);
  if (folds == 0 || predictor.known().inputs.rows() < 2) return std::nullopt;
  try {
    return cross_validate(predictor.model(), predictor.known(), predictor.options(), folds,
                          run.fresh ? MatrixView(run.fresh->rows.inputs) : MatrixView());
  } catch (const InputError& error) {
    if (request.folds || error.diagnostic().code != "one_subject") throw;
    return std::nullopt;
  }
}

}  // namespace

void run_predict(PredictRequest request) {
  const Destinations& to = request.to;
  std::vector<std::string> files{request.known_file};
  if (request.new_file) files.push_back(*request.new_file);
  const bool is_saved = holds_fit(request.known_file);
  check_request(request, is_saved);
  check_paths(files, paths_of(to), request.model);
  const Context context(request.reading.threads);
  if (is_saved && JointPredictor::is_saved_in(request.known_file))
    return predict_several(request, JointPredictor::load(request.known_file));
  std::optional<Table> table;
  if (!is_saved) {
    table = Table::read(request.known_file, request.reading);
    for (const auto list : {&InputChoice::columns, &InputChoice::ignore, &InputChoice::categories})
      request.choice.*list = split_lists(request.choice.*list, *table);
    const std::vector<std::string> targets = split_lists({request.target.value_or("")}, *table);
    if (targets.size() > 1) return predict_several(request, *table, targets);
  }
  Warnings warnings;
  std::optional<PredictRun> found =
      table ? fit_known_rows(request, *table, request.target.value_or(""), warnings)
            : load_fit(request, warnings);
  if (!found) return;
  PredictRun& run = *found;
  table.reset();
  const Predictor& predictor = run.fit.predictor;
  PredictFindings findings{.model = predictor.model(),
                           .known = run.fit.known,
                           .predictor = predictor,
                           .engine = request.options.engine,
                           .title = file_name(run.source)};

  Answers answers;
  Explanation explanation;
  Matrix draws;
  if (run.fresh) {
    const NewRows& rows = run.fresh->rows;
    const Clock::time_point start = Clock::now();
    answers = about(run.fresh->table.source(),
                    [&] { return answer(predictor, rows.inputs, rows.targets); });
    run.seconds += seconds_since(start);
    findings.title = file_name(run.fresh->table.source());
    findings.rows = &rows;
    findings.answers = &answers;
    warnings.add(answers.warnings, findings.title);
    if (request.joint) {
      const std::string& group = run.fit.known.schema.group;
      if (!group.empty() && std::ssize(rows.groups) < rows.inputs.rows()) {
        throw InputError(
            fmt::format("{}: --joint needs the column {}, which holds the fit's groups.",
                        run.fresh->table.source(), in_quotes(group)));
      }
      draws = sample_jointly(predictor, rows.inputs, *request.joint, Random(request.options.seed),
                             {}, rows.groups);
      findings.draws = &draws;
    }
    if (request.explain) findings.explanation = &(explanation = explain(predictor, rows.inputs));
  }
  const std::optional<Validation> validation = validate(request, run);
  if (validation) findings.validation = &*validation;
  findings.warnings = warnings.all();

  std::vector<Output> outputs;
  if (to.output && run.fresh) {
    outputs.push_back(table_output(*to.output, run.fresh->table, result_columns(findings),
                                   run.fresh->rows.decimal));
  }
  if (to.save) outputs.push_back({*to.save, text_writer(run.fit.to_bytes())});
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(findings))});
  if (to.json) {
    outputs.push_back(
        {"-", [&](const TextSink& sink) { write_json(findings, run.seconds, sink); }});
  }
  if (shows_summary(to)) outputs.push_back({"-", text_writer(summary_text(findings))});
  write_outputs(outputs);
}

}  // namespace posterity::cli
