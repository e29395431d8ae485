// Reads new rows as the known ones were read.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "table/categories.h"
#include "table/decimal_marks.h"
#include "table/inputs.h"
#include "table/names.h"

namespace posterity {
namespace {

// Each row's position among the known levels, or `unseen` for another level.
std::vector<double> match_levels(const TableBody& table, Index position, const Category& found,
                                 const Variable& known, double unseen,
                                 std::vector<std::string>& warnings) {
  std::unordered_map<std::string, double> codes;
  std::unordered_map<std::string, double> without_case;  // NaN where that leaves several.
  for (Index code = 0; code < std::ssize(known.levels); ++code) {
    codes.emplace(level_key(known.levels[code], LetterCase::kept), code);
    const auto [entry, is_new] = without_case.emplace(level_key(known.levels[code]), code);
    if (!is_new) entry->second = NAN;
  }
  std::vector<double> by_level;
  std::vector<std::string> strangers;
  for (const std::string& level : found.levels) {
    if (const auto match = codes.find(level_key(level, LetterCase::kept)); match != codes.end()) {
      by_level.push_back(match->second);
    } else if (const auto loose = without_case.find(level_key(level));
               loose != without_case.end() && !std::isnan(loose->second)) {
      by_level.push_back(loose->second);
    } else {
      by_level.push_back(unseen);
      strangers.push_back(level);
    }
  }
  if (!strangers.empty()) {
    const std::size_t shown = std::min<std::size_t>(strangers.size(), 5);
    warnings.push_back(fmt::format("Column {} has {} that no known row has: {}{}.",
                                   in_quotes(found.name), counted(std::ssize(strangers), "value"),
                                   in_quotes(std::span(strangers).first(shown)),
                                   shown < strangers.size() ? " and more" : ""));
  }
  // Alone, "-" would be missing; the known rows may have had it beside "+".
  const auto minus = codes.find("-");
  std::vector<double> values(table.rows(), NAN);
  for (Index i = 0; i < table.rows(); ++i) {
    if (found.codes[i] >= 0) {
      values[i] = by_level[found.codes[i]];
    } else if (minus != codes.end() && table.field(i, position).trimmed() == "-") {
      values[i] = minus->second;
    }
  }
  return values;
}

bool are_all_missing(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return std::isnan(value); });
}

std::optional<Index> find_target(const TableBody& table, const Variable& target,
                                 const std::vector<Index>& inputs) {
  const std::optional<Index> position =
      target.name.empty() ? std::nullopt : look_for_column(table, target.name);
  if (!position || std::ranges::find(inputs, *position) != inputs.end()) return std::nullopt;
  return position;
}

}  // namespace

NewRows read_new(const Table& table, const Schema& schema, const PredictCard& model) {
  const TableBody& body = table.body();
  const std::vector<Sample> samples = sample_columns(body);
  const Index width = std::ssize(schema.inputs);
  NewRows rows{.inputs = Matrix(body.rows(), width), .warnings = body.warnings};
  std::vector<std::string> names(width);
  std::ranges::transform(schema.inputs, names.begin(), &Variable::name);
  const std::vector<Index> positions = match_names(body, names, rows.warnings);

  std::vector<NumberColumn> numbers;
  std::vector<Index> number_positions;
  std::set<Index> category_positions;
  for (Index j = 0; j < width; ++j) {
    if (schema.inputs[j].is_category()) {
      category_positions.insert(positions[j]);
    } else {
      numbers.push_back(schema.inputs[j]);
      number_positions.push_back(positions[j]);
    }
  }
  const auto categories = categories_at(body, category_positions, LetterCase::kept);
  Scan scan = scan_as_fitted(body, samples, numbers, number_positions, rows.warnings);
  for (Index j = 0, number = 0; j < width; ++j) {
    const Variable& input = schema.inputs[j];
    const auto unseen = static_cast<double>(input.levels.size());
    const std::vector<double> values =
        input.is_category() ? match_levels(body, positions[j], categories.at(positions[j]), input,
                                           unseen, rows.warnings)
                            : as_variable(scan, number++).values;
    for (Index i = 0; i < body.rows(); ++i) rows.inputs(i, j) = values[i];
    if (input.is_category() && are_all_missing(values)) {
      rows.warnings.push_back(fmt::format("Column {} is empty.", in_quotes(input.name)));
    }
  }
  require_complete(body, rows.inputs, positions, model);
  warn_of_empty_rows(body, rows.inputs, rows.warnings);

  const Variable& target = schema.target;
  const std::optional<Index> position = find_target(body, target, positions);
  std::vector<std::string> warnings;
  if (position) static_cast<void>(match_names(body, {&target.name, 1}, warnings));
  if (position && target.is_category()) {
    rows.targets = match_levels(body, *position, category_at(body, *position, LetterCase::kept),
                                target, NAN, warnings);
  } else if (position) {
    const Scan amounts =
        scan_as_fitted(body, samples, {static_cast<const NumberColumn*>(&target), 1},
                       {&*position, 1}, warnings, Need::essential);
    rows.targets = as_variable(amounts, 0).values;
    scan.columns.push_back(amounts.columns.front());
    // A column left blank for the answers needs no remark.
    if (amounts.columns.front().tally.numbers() == 0) warnings.clear();
  }
  if (are_all_missing(rows.targets)) rows.targets.clear();
  std::ranges::move(warnings, std::back_inserter(rows.warnings));

  // Whole numbers show no mark, and then that of the known target is the best guess.
  const auto is_whole = [](const ScannedColumn& column) { return column.tally.whole; };
  const bool shows_mark = !std::ranges::all_of(scan.columns, is_whole) || body.separator == ',';
  rows.decimal = shows_mark ? prevailing_mark(body, scan.columns)
                            : body.options.decimal.value_or(target.decimal);
  return rows;
}

}  // namespace posterity
