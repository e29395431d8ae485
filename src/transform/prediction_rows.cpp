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

/// A category's levels must also recur, which is the tighter bound on all but the longest tables.
constexpr Index max_input_levels = 1'000'000;

// A row without a subject is one of its own.
std::vector<Index> read_groups(const TableBody& table, Index position) {
  const TypedColumn column = std::move(read_as_levels(table, {&position, 1}, LetterCase::kept)[0]);
  std::vector<Index> groups;
  groups.reserve(column.values.size());
  for (const double code : column.values) {
    groups.push_back(std::isnan(code) ? -1 - std::ssize(groups) : static_cast<Index>(code));
  }
  return groups;
}

std::vector<Index> read_known_groups(const TableBody& table, Index position) {
  std::vector<Index> groups = read_groups(table, position);
  if (table.rows() > 1 && std::ranges::min(groups) == std::ranges::max(groups)) {
    throw InputError({"one_subject",
                      "all rows have one subject, so they tell nothing of how subjects differ.",
                      {.source = table.source, .column = table.names[position]}});
  }
  return groups;
}

Inputs read_inputs(const TableBody& table, std::optional<Index> target, const PredictCard& model,
                   const InputChoice& choice) {
  const Needs needs{.purpose = Purpose::prediction,
                    .model = model.name,
                    .max_levels = model.categories
                                      ? std::clamp<Index>(table.rows() / 2, 1000, max_input_levels)
                                      : 0,
                    .keeps_constants = !model.missing || !model.categories,
                    .takes_times = model.times};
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

// New rows often have no date yet, as a flat that is still to be listed has none. So where a whole
// column of times is absent it is missing in every row, unless it is the only input.
Selection read_given_inputs(const TableBody& table, const std::vector<Variable>& inputs) {
  const auto is_absent = [&](const Variable& input) {
    return input.is_time && !look_for_column(table, input.name);
  };
  if (std::ranges::all_of(inputs, is_absent)) return read_variables(table, inputs);
  std::vector<Variable> given;
  std::ranges::remove_copy_if(inputs, std::back_inserter(given), is_absent);
  Selection read = read_variables(table, given);
  for (Index j = 0; j < std::ssize(inputs); ++j) {
    if (!is_absent(inputs[j])) continue;
    const Column gaps{inputs[j].name, ColumnType::time, std::vector<double>(table.rows(), NAN)};
    read.columns.insert(read.columns.begin() + j, TypedColumn{{gaps}, -1});
    read.warnings.emplace_back(
        "absent_times",
        fmt::format("There is no column {}, so each answer is for any of its known times.",
                    in_quotes(inputs[j].name)));
  }
  return read;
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

  const auto [with_target, kept] = rows_with_targets(table, {&targets, 1}, known.warnings);
  known.data.targets.reserve(with_target.size());
  for (const Index i : with_target) known.data.targets.push_back(targets.values[i]);
  const TableBody& rows = TableBody::of(kept);
  InputChoice rest = choice;
  const auto set_aside = [&](const std::string& name) {
    const Index found = find_column(body, name);
    if (found == position) {
      throw InputError({"target_in_two_roles",
                        "the target cannot also give the weights or the subjects.",
                        {.source = body.source, .column = body.names[found]}});
    }
    rest.ignore.push_back(body.names[found]);
    return found;
  };
  if (choice.weights) {
    known.data.weights = read_row_weights(kept, body.names[set_aside(*choice.weights)]);
  }
  if (choice.group) {
    const Index found = set_aside(*choice.group);
    known.data.groups = read_known_groups(rows, found);
    known.schema.group = body.names[found];
  }
  Inputs inputs = read_inputs(rows, position, model, rest);
  inputs.warnings.insert(inputs.warnings.begin() + std::ssize(body.warnings),
                         known.warnings.begin(), known.warnings.end());
  known.warnings = std::move(inputs.warnings);
  known.data.inputs = std::move(inputs.values);
  known.schema.inputs = std::move(inputs.columns);
  for (const Variable& input : known.schema.inputs) {
    known.data.is_category.push_back(input.is_category());
    known.data.is_time.push_back(input.is_time);
    known.data.names.push_back(input.name);
  }
  return known;
}

NewRows read_new(const Table& table, const Schema& schema, const PredictCard& model) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  Selection read = read_given_inputs(body, schema.inputs);
  if (!model.missing) require_complete(body, read.columns, model.name);
  warn_of_empty_rows(body, read.columns, read.warnings);
  NewRows rows{.inputs = to_matrix(read.columns, body.rows()), .warnings = body.warnings};
  std::ranges::move(read.warnings, std::back_inserter(rows.warnings));

  if (const auto found =
          schema.group.empty() ? std::nullopt : look_for_column(body, schema.group)) {
    rows.groups = read_groups(body, *found);
  }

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
