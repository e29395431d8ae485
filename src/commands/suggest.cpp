// `posterity suggest`.
#include "commands/suggest.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "commands/steps.h"
#include "io/files/formats.h"
#include "predict/suggest/tables/columns.h"
#include "table/names.h"

namespace posterity::cli {
namespace {

/// A file that has only its header yet holds no trials, which is no fault.
std::optional<Table> read_trials_file(const SuggestRequest& request) {
  if (!request.trials_file) return std::nullopt;
  try {
    return suggestion::without_blank_rows(Table::read(*request.trials_file, request.reading));
  } catch (const InputError& error) {
    if (error.diagnostic().code != "no_rows" ||
        (request.ranges.empty() && !request.candidates_file))
      throw;
    return std::nullopt;
  }
}

/// A table's own numbers are written with points, so for decimal commas they become text.
void spell_with_commas(Column& column) {
  if (column.type != ColumnType::number) return;
  column.type = ColumnType::category;
  for (double& value : column.values) {
    if (std::isnan(value)) continue;
    std::ranges::replace(column.levels.emplace_back(fmt::format("{}", value)), '.', ',');
    value = static_cast<double>(column.levels.size() - 1);
  }
}

/// The chosen rows of the candidates' own table, or else the inputs' values and an empty target.
Table table_of_suggestions(const SuggestFindings& findings, const std::optional<Table>& candidates,
                           char decimal) {
  const std::vector<Suggestion>& next = findings.suggestions.next;
  const Trials& trials = findings.trials;
  std::vector<Column> columns;
  if (candidates) {
    columns = candidates->columns();
    for (Column& column : columns) {
      std::vector<double> chosen(next.size());
      std::ranges::transform(next, chosen.begin(), [&](const Suggestion& s) {
        return column.values[s.candidate.value_or(0)];
      });
      column.values = std::move(chosen);
    }
  }
  for (std::size_t j = 0; j < trials.ranges.size() && !candidates; ++j) {
    const Range& range = trials.ranges[j];
    Column& column =
        columns.emplace_back(Column{range.name,
                                    range.is_category() ? ColumnType::category : ColumnType::number,
                                    {},
                                    range.levels});
    for (const Suggestion& suggestion : next) column.values.push_back(suggestion.inputs[j]);
  }
  if (std::ranges::count(columns, trials.target, &Column::name) == 0)
    columns.push_back({trials.target, ColumnType::number, std::vector<double>(next.size(), NAN)});
  if (decimal == ',') std::ranges::for_each(columns, spell_with_commas);
  auto table = std::make_shared<StatedTable>(std::move(columns), "the suggestions", ReadOptions());
  table->separator = decimal == ',' ? ';' : ',';
  return TableBody::wrap(std::move(table));
}

/// The candidates' first few columns that are neither inputs nor results, such as a name.
std::vector<std::vector<std::string>> labels_of(const Table& candidates, const Trials& trials,
                                                const Suggestions& suggestions) {
  constexpr std::size_t most = 2;
  const TableBody& table = TableBody::of(candidates);
  std::set<std::optional<Index>> shown{look_for_column(table, trials.target)};
  for (const Range& range : trials.ranges) shown.insert(look_for_column(table, range.name));
  for (const std::string& name : suggestion::forecast_columns(trials.target))
    shown.insert(look_for_column(table, name));
  std::vector<std::vector<std::string>> labels;
  for (Index j = 0; j < table.columns() && labels.size() < most; ++j) {
    if (shown.contains(j)) continue;
    std::vector<std::string>& label = labels.emplace_back(1, table.names[j]);
    for (const Suggestion& next : suggestions.next)
      label.emplace_back(table.cell(next.candidate.value_or(0), j));
  }
  return labels;
}

std::vector<AddedColumn> columns_of_forecasts(const SuggestFindings& findings) {
  constexpr std::array parts{&Forecast::median, &Forecast::low, &Forecast::high, &Forecast::chance};
  const auto names = suggestion::forecast_columns(findings.trials.target);
  std::vector<AddedColumn> added;
  added.reserve(parts.size());
  for (std::size_t k = 0; k < parts.size(); ++k) {
    added.push_back({names[k],
                     [&findings, part = parts[k]](Index i) {
                       return findings.suggestions.next[i].forecast.*part;
                     },
                     parts[k] == &Forecast::chance});
  }
  return added;
}

}  // namespace

void run_suggest(SuggestRequest request) {
  const Destinations& to = request.to;
  std::vector<std::string> files;
  for (const auto& file : {request.trials_file, request.candidates_file}) {
    if (file) files.push_back(*file);
  }
  check_paths(files, paths_of(to));
  const Context context(request.reading.threads);
  TrialChoice& choice = request.choice;
  choice.goal = request.options.goal;
  for (const std::string& text : request.ranges) {
    choice.ranges.push_back(parse_range(text));
    request.reading.expected_names.push_back(choice.ranges.back().name);
  }
  const std::optional<Table> trials = read_trials_file(request);
  std::optional<Table> candidates;
  if (request.candidates_file)
    candidates =
        suggestion::without_blank_rows(Table::read(*request.candidates_file, request.reading));
  if (const std::optional<Table>& first = trials ? trials : candidates; first) {
    for (const auto list : {&TrialChoice::columns, &TrialChoice::ignore, &TrialChoice::categories})
      choice.*list = split_lists(choice.*list, *first);
  }
  TrialRows read =
      read_trials(trials ? &*trials : nullptr, choice, candidates ? &*candidates : nullptr);
  print_warnings(read.warnings);

  if (read.candidates) request.options.candidates = *read.candidates;
  request.options.effects = to.report || shows_summary(to);
  const Suggestions suggestions = suggest(read.trials, request.options);
  print_warnings(suggestions.warnings);
  std::ranges::copy(suggestions.warnings, std::back_inserter(read.warnings));
  SuggestFindings findings{read.trials, request.options, suggestions,
                           trials ? file_name(trials->source()) : "",
                           texts_of(read.warnings, as_flag)};
  if (candidates) findings.labels = labels_of(*candidates, read.trials, suggestions);

  std::vector<Output> outputs;
  if (to.output) {
    const bool is_text = *to.output == "-" || format_of(*to.output).kind == TableFormat::Kind::text;
    const char decimal = is_text ? read.decimal : '.';
    outputs.push_back(table_output(*to.output, table_of_suggestions(findings, candidates, decimal),
                                   columns_of_forecasts(findings), decimal));
  }
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(findings))});
  if (to.json) outputs.push_back({"-", text_writer(summary_json(findings))});
  if (shows_summary(to)) outputs.push_back({"-", text_writer(summary_text(findings))});
  write_outputs(outputs);
}

}  // namespace posterity::cli
