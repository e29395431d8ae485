// Tables as prediction takes them: the known rows, and new ones by their schema.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "io/text/decimal_marks.h"
#include "table/names.h"
#include "transform/target.h"
#include "transform/transform.h"

namespace posterity {
namespace {

constexpr Index max_input_levels = 1000;

Inputs read_inputs(const TableBody& table, std::optional<Index> target, const PredictCard& model,
                   const InputChoice& choice) {
  const Needs needs{.purpose = Purpose::prediction,
                    .model = model.name,
                    .max_levels = model.categories ? max_input_levels : 0,
                    .keeps_constants = !model.missing || !model.categories};
  Selection chosen = select_inputs(table, needs, choice, target);
  if (chosen.columns.empty()) refuse_selection(table, "no column to predict from", chosen.warnings);
  if (std::ssize(chosen.columns) > model.max_columns) {
    throw InputError(
        Diagnostic("too_many_columns",
                   fmt::format("the {} model takes at most {}, and there are {}.\n",
                               printable(model.name), counted(model.max_columns, "input"),
                               with_commas(std::ssize(chosen.columns))),
                   {table.source})
            .advise("Choose some with {}, or leave some out with {}.", {{"columns"}, {"ignore"}}));
  }
  if (!model.missing) require_complete(table, chosen.columns, model.name);
  for (TypedColumn& column : chosen.columns) sort_levels(column);
  return to_inputs(table, std::move(chosen));
}

}  // namespace

Inputs choose_inputs(const Table& table, const PredictCard& model, const InputChoice& choice) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  return read_inputs(body, std::nullopt, model, choice);
}

KnownRows read_known(const Table& table, std::string_view target, const PredictCard& model,
                     const InputChoice& choice, std::optional<Task> task) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  const Index position = find_column(body, target);
  KnownRows known;
  const TypedColumn targets = read_target(body, position, model, task, known);
  known.schema.target = variable_of(targets);
  known.data.num_classes = static_cast<int>(targets.levels.size());

  std::vector<Index> with_target;
  std::vector<Index> without;
  for (Index i = 0; i < body.rows(); ++i) {
    (std::isnan(targets.values[i]) ? without : with_target).push_back(i);
    if (!std::isnan(targets.values[i])) known.data.targets.push_back(targets.values[i]);
  }
  if (with_target.empty()) {
    throw InputError({"empty_target",
                      fmt::format("the target {} is empty, so there is nothing to learn from.",
                                  in_quotes(targets.name)),
                      {body.source}});
  }
  if (!without.empty()) {
    known.warnings.emplace_back("no_target",
                                fmt::format("Left out {} without a target, starting at {}.",
                                            counted(std::ssize(without), "row"),
                                            body.place_of_row(without.front()).text()));
  }
  // The other rows must not bring levels, ranges or refusals.
  Inputs inputs =
      read_inputs(without.empty() ? body : *body.only(with_target), position, model, choice);
  inputs.warnings.insert(inputs.warnings.begin() + std::ssize(body.warnings),
                         known.warnings.begin(), known.warnings.end());
  known.warnings = std::move(inputs.warnings);
  known.data.inputs = std::move(inputs.values);
  known.schema.inputs = std::move(inputs.columns);
  for (const Variable& input : known.schema.inputs) {
    known.data.is_category.push_back(input.is_category());
    known.data.names.push_back(input.name);
  }
  return known;
}

NewRows read_new(const Table& table, const Schema& schema, const PredictCard& model) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  Selection read = read_variables(body, schema.inputs);
  if (!model.missing) require_complete(body, read.columns, model.name);
  NewRows rows{.inputs = to_matrix(read.columns, body.rows()), .warnings = body.warnings};
  std::ranges::move(read.warnings, std::back_inserter(rows.warnings));
  warn_of_empty_rows(body, rows.inputs, rows.warnings);

  const Variable& target = schema.target;
  const std::optional<Index> position =
      target.name.empty() ? std::nullopt : look_for_column(body, target.name);
  if (position && std::ranges::count(read.columns, *position, &TypedColumn::position) == 0) {
    Selection answers = read_variables(body, {&target, 1}, false);
    TypedColumn& column = read.columns.emplace_back(std::move(answers.columns.front()));
    // A column left blank for the answers needs no remark.
    if (column.extent.count > 0)
      std::ranges::move(answers.warnings, std::back_inserter(rows.warnings));
    if (target.is_category())
      std::ranges::replace(column.values, static_cast<double>(target.levels.size()), NAN);
    if (ValueRange::of(column.values).count > 0) rows.targets = std::move(column.values);
  }

  // Whole numbers show no mark, and then that of the known target is the best guess.
  const auto is_whole = [](const TypedColumn& column) { return column.extent.whole; };
  const bool shows_mark = !std::ranges::all_of(read.columns, is_whole) || body.separator == ',';
  rows.decimal = shows_mark ? prevailing_mark(body, read.columns)
                            : body.options.decimal.value_or(target.decimal);
  return rows;
}

}  // namespace posterity
