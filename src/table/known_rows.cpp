// Reads the target, settles the task, and keeps the rows that have one.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "table/categories.h"
#include "table/inputs.h"
#include "table/names.h"
#include "table/own_classes.h"

namespace posterity {
namespace {

constexpr Index few_classes = 10;
constexpr Index many_classes = 1000;

// The target's column, seen both as numbers and as levels. Classes that differ in case stay apart,
// since a reader of the answers can add two probabilities but cannot split one.
struct TargetColumn {
  TargetColumn(const TableBody& table, Index position)
      : sample(sample_columns(table)[position]),
        scan{{preview(table, position, sample)}},
        category(
            read_categories(table, std::array{position}, many_classes, LetterCase::kept).front()) {
    scan.columns.front().need = Need::essential;
    scan.values = scan_numbers(table, scan.columns);
  }

  [[nodiscard]] const ScannedColumn& column() const { return scan.columns.front(); }
  [[nodiscard]] bool has_words() const { return column().tally.count(CellKind::word) > 0; }
  [[nodiscard]] Index levels() const {
    return category ? std::ssize(category->levels) : many_classes + 1;
  }
  /// Whether each level is used at least `times` times on average.
  [[nodiscard]] bool repeats(Index times) const {
    return category && times * levels() <=
                           std::ssize(category->codes) - std::ranges::count(category->codes, -1);
  }

  Sample sample;
  Scan scan;
  std::optional<Category> category;
};

// Sets `known.reason`, and warns where the other task is plausible too.
Task infer_task(const TableBody& table, const TargetColumn& target, const PredictCard& model,
                KnownRows& known) {
  const ScannedColumn& column = target.column();
  const auto because = [&](Task task, std::string reason) {
    known.reason = std::move(reason);
    return task;
  };
  if (model.max_classes == 0) return because(Task::regression, "the model has no other task");
  if (!model.regression) return because(Task::classification, "the model has no other task");

  const Index levels = target.levels();
  if (target.has_words() && (!column.tally.is_numeric() || levels <= few_classes)) {
    if (levels <= 2 * few_classes || target.repeats(2)) {
      return because(Task::classification, "the target holds words");
    }
    std::vector<std::string> advice;
    warn_of_mixture(table, column.position, target.sample, advice);
    throw InputError(fmt::format(
        "{}: the target {} holds text that hardly repeats; expected numbers or classes.\n{}",
        table.source, in_quotes(column.name),
        advice.empty() ? "If these are classes, pass --task classification." : advice.front()));
  }
  const bool may_be_codes = column.tally.whole && column.unit.empty() && levels > 1;
  if (may_be_codes && levels == 2 && column.tally.numbers() > 2) {
    return because(Task::classification, "the target has two values");
  }
  if (may_be_codes && ((levels <= few_classes && target.repeats(5)) ||
                       (names_classes(column.name) && words_of(column.name).back() != "target" &&
                        target.repeats(2)))) {
    known.warnings.push_back(fmt::format(
        "Took the {} whole numbers of {} as classes. If they are amounts, pass --task regression.",
        levels, in_quotes(column.name)));
    return because(Task::classification, "the target repeats a few whole numbers");
  }
  return because(Task::regression, "the target holds numbers");
}

ReadVariable read_amounts(const TableBody& table, TargetColumn target, const PredictCard& model,
                          std::vector<std::string>& warnings) {
  const ScannedColumn& column = target.column();
  if (column.tally.numbers() == 0 && target.has_words()) {
    const Index row = column.tally.first_row(CellKind::word);
    throw InputError(fmt::format(
        "{}: expected a number to predict, found {}.\n{}", table.place(row, column.position),
        in_quotes(table.field(row, column.position).value()),
        model.max_classes == 0
            ? fmt::format("The {} model does not classify.", printable(model.name))
            : "For classes, pass --task classification."));
  }
  clean(table, target.scan, warnings);
  warn_of_unit(target.column(), warnings);
  return as_variable(target.scan, 0);
}

ReadVariable with_own_classes(ReadVariable read, const PredictCard& model) {
  std::vector<std::string> all = own_classes(model, read.variable.levels);
  if (all.empty()) return read;
  for (double& code : read.values) {
    if (!std::isnan(code)) code = std::stoi(read.variable.levels[static_cast<std::size_t>(code)]);
  }
  read.variable.levels = std::move(all);
  return read;
}

ReadVariable read_classes(const TableBody& table, const TargetColumn& target,
                          const PredictCard& model, std::vector<std::string>& warnings) {
  const Index position = target.column().position;
  const Category classes =
      target.category ? *target.category : category_at(table, position, LetterCase::kept);
  if (std::ssize(classes.levels) > model.max_classes) {
    throw InputError(fmt::format(
        "{}: the target {} has {} different values, and the {} model takes at most {} classes.",
        table.source, in_quotes(classes.name), with_commas(std::ssize(classes.levels)),
        printable(model.name), with_commas(model.max_classes)));
  }
  std::ranges::copy(classes.warnings, std::back_inserter(warnings));
  if (target.has_words() && target.column().tally.is_numeric()) {
    warn_of_mixture(table, position, target.sample, warnings);
  }
  ReadVariable read = with_own_classes(as_variable(classes, position), model);
  if (read.variable.levels.size() == 1) {
    warnings.push_back(fmt::format("Every known row has the class {}, so every new row gets it.",
                                   in_quotes(classes.levels.front())));
  }
  return read;
}

}  // namespace

KnownRows read_known(const Table& table, std::string_view target, const PredictCard& model,
                     const InputChoice& choice, std::optional<Task> task) {
  const TableBody& body = table.body();
  const Index position = find_column(body, target);
  KnownRows known{.warnings = body.warnings};
  TargetColumn column(body, position);
  if (!task) task = infer_task(body, column, model, known);
  const bool is_regression = task == Task::regression;
  if (is_regression ? !model.regression : model.max_classes == 0) {
    throw InputError(fmt::format("the {} model is for {} only.", printable(model.name),
                                 is_regression ? "classification" : "regression"));
  }
  const ReadVariable read = is_regression
                                ? read_amounts(body, std::move(column), model, known.warnings)
                                : read_classes(body, column, model, known.warnings);
  known.schema.target = read.variable;
  known.data.num_classes = static_cast<int>(read.variable.levels.size());

  std::vector<std::size_t> with_target;
  std::vector<std::size_t> without;
  for (Index i = 0; i < body.rows(); ++i) {
    (std::isnan(read.values[i]) ? without : with_target).push_back(body.row_starts[i]);
    if (!std::isnan(read.values[i])) known.data.targets.push_back(read.values[i]);
  }
  if (with_target.empty()) {
    throw InputError(fmt::format("{}: the target {} is empty, so there is nothing to learn from.",
                                 body.source, in_quotes(body.names[position])));
  }
  // The other rows must not bring levels, ranges or refusals.
  std::optional<TableBody> shorter;
  if (!without.empty()) {
    known.warnings.push_back(fmt::format("Left out {} without a target, starting at line {}.",
                                         counted(std::ssize(without), "row"),
                                         body.line_at(without.front())));
    shorter.emplace(body).row_starts = std::move(with_target);
  }

  Inputs inputs = read_inputs(shorter ? *shorter : body, position, model, choice);
  std::ranges::move(inputs.warnings, std::back_inserter(known.warnings));
  known.data.inputs = std::move(inputs.values);
  known.schema.inputs = std::move(inputs.columns);
  for (const Variable& input : known.schema.inputs) {
    known.data.is_category.push_back(input.is_category());
    known.data.names.push_back(input.name);
  }
  return known;
}

}  // namespace posterity
