#include "transform/target.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/cells.h"
#include "table/names.h"
#include "transform/missing_codes.h"
#include "transform/own_classes.h"

namespace posterity {
namespace {

constexpr Index few_classes = 10;
constexpr Index many_classes = 1000;

// The target's column, seen both as what it seems to be and as classes. Classes that differ in case
// stay apart, since a reader of the answers can add two probabilities but cannot split one.
struct Target {
  TypedColumn guessed;
  TypedColumn classes;

  [[nodiscard]] Index levels() const { return std::ssize(classes.levels); }
  /// Whether each level is used at least `times` times on average.
  [[nodiscard]] bool repeats(Index times) const {
    return levels() <= many_classes && times * levels() <= ValueRange::of(classes.values).count;
  }
  /// Amounts with a word such as "none" or "ND" among them are no classes.
  [[nodiscard]] bool has_many_numbers() const {
    const auto numbers = std::ranges::count_if(
        classes.levels, [](const std::string& level) { return glance_at(level, {}).is_number(); });
    return numbers > few_classes && numbers > 4 * (levels() - numbers) &&
           guessed.type != ColumnType::category;
  }
};

// Sets `known.reason`, and warns where the other task is plausible too.
Task infer_task(const TableBody& table, const Target& target, const PredictCard& model,
                KnownRows& known) {
  const TypedColumn& column = target.guessed;
  const auto because = [&](Task task, std::string reason) {
    known.reason = std::move(reason);
    return task;
  };
  if (model.max_classes == 0) return because(Task::regression, "the model has no other task");
  if (!model.regression) return because(Task::classification, "the model has no other task");
  if (column.type == ColumnType::category)
    return because(Task::classification, "the target is a category");

  const Index levels = target.levels();
  const Setting as_classes{"task", "classification"};
  const bool has_slips =
      column.tally.count(CellKind::word) > 0 && column.extent.whole && levels <= few_classes;
  if (column.type == ColumnType::text || has_slips) {
    if (!target.has_many_numbers() && (levels <= 2 * few_classes || target.repeats(2))) {
      return because(Task::classification, "the target holds words");
    }
    Diagnostic unsure(
        "unclear_target",
        fmt::format(
            "the target {} holds {}; expected numbers or classes.\n", in_quotes(column.name),
            target.repeats(2) ? "many numbers among its words" : "text that hardly repeats"),
        {table.source});
    if (column.mixture)
      unsure.message += column.mixture->message, unsure.advice = column.mixture->advice;
    throw InputError(std::move(unsure).advise("If these are classes, pass {}.", {as_classes}));
  }
  if (column.as_levels)
    return because(Task::classification, "the target spells one number in two ways");
  const bool may_be_codes = column.extent.whole && column.format.unit.empty() && levels > 1;
  if (may_be_codes && levels == 2 && column.extent.count > 2) {
    return because(Task::classification, "the target has two values");
  }
  const bool is_named_so = names_classes(column.name) && words_of(column.name).back() != "target";
  if (may_be_codes && ((levels <= few_classes && target.repeats(5)) ||
                       ((is_named_so || column.tally.padded_digits >= 4) && target.repeats(2)))) {
    known.warnings.push_back(
        Diagnostic("numbers_as_classes", fmt::format("Took the {} whole numbers of {} as classes.",
                                                     levels, in_quotes(column.name)))
            .advise("If they are amounts, pass {}.", {{"task", "regression"}}));
    return because(Task::classification, "the target repeats a few whole numbers");
  }
  return because(Task::regression, "the target holds numbers");
}

TypedColumn read_amounts(const TableBody& table, TypedColumn column, const PredictCard& model,
                         Diagnostics& warnings) {
  if (const Index position = column.position; column.type != ColumnType::number) {
    column = std::move(read_as_numbers(table, {&position, 1}, {}, warnings).front());
  }
  if (column.extent.count == 0 && column.tally.count(CellKind::word) > 0) {
    const Index row = column.tally.first_row(CellKind::word);
    Diagnostic words("unclear_target",
                     fmt::format("expected a number to predict, found {}.\n",
                                 in_quotes(table.cell(row, column.position))),
                     table.place(row, column.position));
    if (model.max_classes > 0)
      words.advice.push_back({"For classes, pass {}.", {{"task", "classification"}}});
    if (model.max_classes == 0)
      words.message += fmt::format("The {} model does not classify.", printable(model.name));
    throw InputError(std::move(words));
  }
  accept(column, warnings, false);
  if (!table.options.keep_codes) blank_missing_codes({&column, 1}, warnings);
  return column;
}

TypedColumn read_classes(const TableBody& table, Target target, const PredictCard& model,
                         Diagnostics& warnings) {
  TypedColumn& classes = target.classes;
  if (target.levels() > model.max_classes) {
    throw InputError(
        {"too_many_classes",
         fmt::format(
             "the target {} has {} different values, and the {} model takes at most {} classes.",
             in_quotes(classes.name), with_commas(target.levels()), printable(model.name),
             with_commas(model.max_classes)),
         {table.source}});
  }
  accept(classes, warnings);
  if (const Tally& tally = target.guessed.tally;
      tally.count(CellKind::word) > 0 && tally.is_numeric()) {
    if (const auto mixture = mixture_in(table, classes)) warnings.push_back(*mixture);
  }
  sort_levels(classes);
  if (std::vector<std::string> all = own_classes(model, classes.levels); !all.empty()) {
    for (double& code : classes.values) {
      if (!std::isnan(code)) code = std::stoi(classes.levels[static_cast<std::size_t>(code)]);
    }
    classes.levels = std::move(all);
  }
  if (classes.levels.size() == 1) {
    warnings.emplace_back("one_class",
                          fmt::format("Every known row has the class {}, so every new row gets it.",
                                      in_quotes(classes.levels.front())));
  }
  return std::move(classes);
}

}  // namespace

TypedColumn read_target(const TableBody& table, Index position, const PredictCard& model,
                        std::optional<Task> task, KnownRows& known) {
  const Positions one(&position, 1);
  Diagnostics guesses;
  const Index max_levels = task == Task::classification
                               ? Table::max_rows
                               : std::max<Index>(many_classes, model.max_classes);
  Target target{std::move(guess_types(table, one, many_classes, guesses).front()),
                std::move(read_as_levels(table, one, LetterCase::kept, max_levels).front())};
  if (!task) task = infer_task(table, target, model, known);
  const bool is_regression = task == Task::regression;
  if (is_regression ? !model.regression : model.max_classes == 0) {
    throw InputError(fmt::format("the {} model is for {} only.", printable(model.name),
                                 is_regression ? "classification" : "regression"));
  }
  if (!is_regression) return read_classes(table, std::move(target), model, known.warnings);
  std::ranges::move(guesses, std::back_inserter(known.warnings));
  return read_amounts(table, std::move(target.guessed), model, known.warnings);
}

RowsWithTargets rows_with_targets(const Table& table, std::span<const TypedColumn> targets,
                                  Diagnostics& warnings) {
  const TableBody& body = TableBody::of(table);
  const bool is_single = targets.size() == 1;
  std::vector<Index> complete;
  std::vector<Index> others;
  for (Index i = 0; i < body.rows(); ++i) {
    const auto has_gap = [&](const TypedColumn& column) { return std::isnan(column.values[i]); };
    (std::ranges::any_of(targets, has_gap) ? others : complete).push_back(i);
  }
  if (complete.empty()) {
    const std::string cause =
        is_single ? fmt::format("the target {} is empty", in_quotes(targets[0].name))
                  : "no row has all the targets";
    throw InputError(
        {"empty_target", cause + ", so there is nothing to learn from.", {body.source}});
  }
  if (others.empty()) return {std::move(complete), table};
  warnings.emplace_back("no_target", fmt::format("Left out {} without {}, starting at {}.",
                                                 counted(std::ssize(others), "row"),
                                                 is_single ? "a target" : "all the targets",
                                                 body.place_of_row(others.front()).text()));
  return {complete, TableBody::wrap(body.only(complete))};
}

}  // namespace posterity
