// `posterity predict`.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/steps.h"
#include "posterity/predict_report.h"
#include "predict/report/results.h"
#include "table/body.h"
#include "table/limits.h"
#include "table/names.h"

namespace posterity::cli {
namespace {

// Prints each warning as it comes, and keeps them all for the results.
class Warnings {
 public:
  /// Warnings about a file say which, since there are two.
  void add(Diagnostics warnings, const std::string& file = "") {
    for (Diagnostic& warning : warnings) {
      warning.place.source = file;
      all_.push_back(warning.text(as_flag));
    }
    print_warnings(warnings);
  }

  [[nodiscard]] const std::vector<std::string>& all() const { return all_; }

 private:
  std::vector<std::string> all_;
};

std::string file_name(const Table& table) {
  return std::filesystem::path(table.source()).filename();
}

// What the known rows tell of the new file's layout.
ReadOptions reading_like(const Schema& schema, ReadOptions reading) {
  for (const Variable& input : schema.inputs) reading.expected_names.push_back(input.name);
  return reading;
}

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

}  // namespace

void run_predict(PredictRequest request) {
  const Destinations& to = request.to;
  check_paths({request.known_file, request.new_file}, paths_of(to), request.model);
  if (request.folds == 1) throw InputError("--folds: expected 0 for none, or at least 2.");
  const PredictModel model = PredictModel::load(request.model);
  PredictOptions& options = request.options;
  const Context context(request.reading.threads);
  Warnings warnings;

  const Table known_table = Table::read(request.known_file, request.reading);
  const InputChoice choice{split_lists(request.choice.columns, known_table),
                           split_lists(request.choice.ignore, known_table),
                           split_lists(request.choice.categories, known_table)};
  const KnownRows known =
      read_known(known_table, request.target, model.card(), choice, request.task);
  const Schema& schema = known.schema;
  warnings.add(known.warnings, file_name(known_table));

  const Table new_table = Table::read(request.new_file, reading_like(schema, request.reading));
  if (TableBody::of(known_table).header.empty()) {
    check_nameless_columns(TableBody::of(new_table), known_table.names(), {&schema.target.name, 1},
                           known_table.source());
  }
  check_output_size(to, new_table);
  check_answer_size(new_table, known.data.num_classes);
  const NewRows rows = read_new(new_table, schema, model.card());
  warnings.add(rows.warnings, file_name(new_table));
  if (rows.targets == known.data.targets && are_same_rows(rows.inputs, known.data.inputs)) {
    warnings.add(
        {{"same_rows", "The new rows are the known rows, so their scores flatter the model."}});
  }

  const Clock::time_point start = Clock::now();
  const Predictor predictor =
      about(known_table.source(), [&] { return Predictor(model, known.data, options); });
  const Answers answers =
      about(new_table.source(), [&] { return answer(predictor, rows.inputs, rows.targets); });
  const double seconds = seconds_since(start);
  warnings.add(predictor.warnings(), file_name(known_table));
  warnings.add(answers.warnings, file_name(new_table));

  std::optional<Validation> validation;
  if (const int folds = folds_for(request); folds > 0 && known.data.inputs.rows() > 1) {
    validation = cross_validate(model, known.data, options, folds);
  }
  const PredictFindings findings{.model = model,
                                 .known = known,
                                 .predictor = predictor,
                                 .engine = options.engine,
                                 .rows = &rows,
                                 .answers = &answers,
                                 .validation = validation ? &*validation : nullptr,
                                 .title = file_name(new_table),
                                 .warnings = warnings.all()};

  std::vector<Output> outputs;
  if (to.output) {
    outputs.push_back(
        table_output(*to.output, new_table, result_columns(schema.target, answers), rows.decimal));
  }
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(findings))});
  if (to.json) {
    outputs.push_back({"-", [&](const TextSink& sink) { write_json(findings, seconds, sink); }});
  }
  if (shows_summary(to)) outputs.push_back({"-", text_writer(summary_text(findings))});
  write_outputs(outputs);
}

}  // namespace posterity::cli
