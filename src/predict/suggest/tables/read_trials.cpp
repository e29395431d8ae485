// From a table of trials, and one of candidates, to ranges and values.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/context.h"
#include "io/text/decimal_marks.h"
#include "predict/suggest/space.h"
#include "predict/suggest/tables/columns.h"
#include "predict/suggest/tables/guards.h"
#include "table/names.h"
#include "transform/missing_codes.h"
#include "transform/transform.h"

namespace posterity {
namespace {

/// A log scale is guessed only where the ends differ by this factor, and the trials are this many
/// times likelier to be spread evenly on it than on a linear one.
constexpr double least_log_ratio = 100;
constexpr double least_log_evidence = 20;

void require_every_cell(const TableBody& table, const TypedColumn& column) {
  const auto gap = std::ranges::find_if(column.values, [](double x) { return std::isnan(x); });
  if (gap == column.values.end()) return;
  throw InputError(
      Diagnostic("missing_cells",
                 "the cell is missing, and a trial needs a value for every input.\n",
                 table.place(gap - column.values.begin(), column.position))
          .advise("Fill it in, remove the row, or pass {}.", {{"ignore", column.name}}));
}

/// A result such as 9999 is a failed trial's penalty if it is poor. Otherwise it may be a code, and
/// would pass for the best result.
void check_best_is_no_code(const TableBody& table, const TypedColumn& column, Goal goal) {
  TypedColumn blanked = column;
  Diagnostics ignored;
  blank_missing_codes({&blanked, 1}, ignored);
  const double best = goal == Goal::minimize ? column.extent.low : column.extent.high;
  if (std::ranges::count(blanked.format.missing_codes, best) == 0) return;
  const Index row = std::ranges::find(column.values, best) - column.values.begin();
  throw InputError(
      Diagnostic(
          "unclear_target",
          fmt::format("{} would be the best result, but it looks like a code.\nGive a failed "
                      "trial a poor result, such as {}.",
                      best, -best),
          table.place(row, column.position))
          .advise("If the trial is running, pass {}. If it is a measurement, pass {}.",
                  {{"missing", fmt::format("{}", best)}, {"keep_codes", "true"}}));
}

std::vector<double> read_results(const TableBody& table, Index position, Goal goal,
                                 Diagnostics& warnings) {
  TypedColumn column = std::move(read_as_numbers(table, {&position, 1}, {}, warnings).front());
  if (column.extent.count == 0 && column.tally.count(CellKind::word) > 0) {
    const Index row = column.tally.first_row(CellKind::word);
    throw InputError(
        {"unclear_target",
         fmt::format("expected a number to improve, found {}.\nGive each result as a number.",
                     in_quotes(table.cell(row, position))),
         table.place(row, position)});
  }
  if (column.fault && is_one_of(column.fault->code, "stray_word infinite_cell")) {
    // To call it missing, as for other jobs, would leave the trial running for ever.
    std::erase_if(column.fault->advice, [](const Advice& advice) {
      return std::ranges::count(advice.settings, "missing", &Setting::option) > 0;
    });
    column.fault->advice.push_back(
        {fmt::format(
             "Give a failed trial a poor result, such as {}, and leave a running trial's empty.",
             goal == Goal::minimize ? "1e6" : "-1e6"),
         {}});
  }
  accept(column, warnings, false);
  if (!table.options.keep_codes) check_best_is_no_code(table, column, goal);
  return std::move(column.values);
}

Range range_of(const StatedRange& stated) {
  return {stated.name,
          stated.low,
          stated.high,
          stated.log.value_or(false),
          stated.whole.value_or(false),
          stated.levels};
}

/// An input, while the tables are read.
struct Input {
  const StatedRange* stated = nullptr;
  TypedColumn column;                ///< In the first table.
  std::vector<double> further = {};  ///< Its values in the second.
};

/// The columns of the first table that are inputs, in its order. A stated range settles that its
/// column is one, and of which kind.
std::vector<Input> find_inputs(const TableBody& table, const TrialChoice& choice,
                               std::optional<Index> target, Diagnostics& warnings) {
  InputChoice rest{choice.columns, choice.ignore, choice.categories};
  const std::set<Index> ignored = find_columns(table, choice.ignore);
  const std::set<Index> categories = find_columns(table, choice.categories);
  std::map<Index, Input> inputs;
  for (const StatedRange& stated : choice.ranges) {
    const Index position = find_column(table, stated.name);
    const bool is_category = !stated.levels.empty();
    const char* fault = position == target           ? "it is the target, so it takes no range."
                        : ignored.contains(position) ? "it has a range, and is also to be ignored."
                        : inputs.contains(position)  ? "its range is given twice."
                        : !is_category && categories.contains(position)
                            ? "it is a category, so its range must list its levels."
                            : nullptr;
    if (fault != nullptr) throw InputError({"bad_range", fault, {.column = table.names[position]}});
    if (!categories.contains(position)) suggestion::check_levels(stated, &table);
    TypedColumn column =
        std::move((is_category ? read_as_levels(table, {&position, 1}, LetterCase::kept)
                               : read_as_numbers(table, {&position, 1}, {}, warnings))
                      .front());
    accept(column, warnings, false);
    rest.ignore.push_back(column.name);
    inputs.emplace(position, Input{&stated, std::move(column)});
  }
  for (const std::string& name :
       suggestion::forecast_columns(target ? table.names[*target] : choice.target)) {
    if (std::ranges::count(table.names, name) > 0) rest.ignore.push_back(name);
  }
  const Needs needs{.purpose = Purpose::prediction,
                    .model = "suggest",
                    .max_levels = Trials::max_levels,
                    .keeps_constants = true,
                    .has_inputs = !inputs.empty()};
  Selection chosen = select_inputs(table, needs, rest, target);
  std::vector<const TypedColumn*> ranged;
  ranged.reserve(inputs.size());
  for (const auto& [position, input] : inputs) ranged.push_back(&input.column);
  const std::vector<std::string> counters =
      choice.columns.empty() ? suggestion::find_counters(chosen.columns, ranged, table)
                             : std::vector<std::string>();
  if (!counters.empty()) {
    std::ranges::copy(counters, std::back_inserter(rest.ignore));
    chosen = select_inputs(table, needs, rest, target);
    warnings.push_back(
        Diagnostic("left_out",
                   fmt::format("Left out as a numbering of the trials or their repeats: {}.",
                               in_quotes(counters)))
            .advise("For an input, give its ends in {}.", {{"range"}}));
  }
  if (chosen.columns.empty() && inputs.empty())
    refuse_selection(table, "no input", chosen.warnings);
  std::ranges::move(chosen.warnings, std::back_inserter(warnings));
  for (TypedColumn& column : chosen.columns) {
    sort_levels(column);
    const Index position = column.position;
    inputs.emplace(position, Input{nullptr, std::move(column)});
  }
  std::vector<Input> found;
  found.reserve(inputs.size());
  for (auto& [position, input] : inputs) {
    require_every_cell(table, input.column);
    found.push_back(std::move(input));
  }
  return found;
}

/// Recodes a column as positions in `levels`, which gain those that they lack.
std::vector<double> code_levels(const TypedColumn& column, std::vector<std::string>& levels) {
  std::vector<double> codes;
  codes.reserve(column.levels.size());
  for (const std::string& level : column.levels) {
    auto found = std::ranges::find(levels, level);
    if (found == levels.end()) {
      found = std::ranges::find(levels, level_key(level),
                                [](const std::string& known) { return level_key(known); });
    }
    codes.push_back(static_cast<double>(found - levels.begin()));
    if (found == levels.end()) levels.push_back(level);
    if (std::ssize(levels) > Trials::max_levels) {
      throw InputError(
          {"too_many_levels",
           fmt::format("it has more than the {} levels that all categories together may have.",
                       Trials::max_levels),
           {.column = column.name}});
    }
  }
  std::vector<double> values(column.values.size());
  std::ranges::transform(column.values, values.begin(),
                         [&](double code) { return codes[static_cast<std::size_t>(code)]; });
  return values;
}

Range category_range(Input& input, const TableBody* second) {
  Range range{input.column.name};
  if (input.stated != nullptr) range.levels = input.stated->levels;
  const Index stated = std::ssize(range.levels);
  input.column.values = code_levels(input.column, range.levels);
  if (second != nullptr) {
    const Index position = find_column(*second, range.name);
    const TypedColumn column =
        std::move(read_as_levels(*second, {&position, 1}, LetterCase::kept).front());
    require_every_cell(*second, column);
    input.further = code_levels(column, range.levels);
  }
  if (stated > 0) range.retired = std::ssize(range.levels) - stated;
  return range;
}

/// Whether the cells are whole and have no decimals, such as those of "2.0". A stated range must
/// also have whole ends, and a trial between them: trials at its ends alone say nothing.
bool seems_whole(const TableBody& table, const Input& input, const Range& range) {
  const auto is_whole = [](double x) { return x == std::floor(x) && std::abs(x) < 1e15; };
  const std::vector<double>& values = input.column.values;
  if (!is_whole(range.low) || !is_whole(range.high) || !std::ranges::all_of(values, is_whole) ||
      !std::ranges::all_of(input.further, is_whole))
    return false;
  const char mark = input.column.format.decimal;
  if (table.cell(0, input.column.position).find(std::string{mark, '0'}) != std::string::npos)
    return false;
  return input.stated == nullptr ||
         std::ranges::any_of(values, [&](double x) { return x > range.low && x < range.high; });
}

bool seems_logarithmic(std::span<const double> values, const Range& range) {
  if (range.low <= 0 || range.high < least_log_ratio * range.low || std::ranges::min(values) <= 0)
    return false;
  const double even =
      std::log(range.high - range.low) - std::log(std::log(range.high) - std::log(range.low));
  double evidence = 0;
  for (const double x : values) evidence += even - std::log(std::clamp(x, range.low, range.high));
  return evidence > std::log(least_log_evidence);
}

Range number_range(const TableBody& table, Input& input, const TableBody* second,
                   Diagnostics& warnings) {
  const TypedColumn& column = input.column;
  if (second != nullptr) {
    const Variable variable = variable_of(column);
    Selection read = read_variables(*second, {&variable, 1});
    require_every_cell(*second, read.columns.front());
    std::ranges::move(read.warnings, std::back_inserter(warnings));
    input.further = std::move(read.columns.front().values);
  }
  std::vector<double> all = column.values;
  std::ranges::copy(input.further, std::back_inserter(all));
  const auto [least, most] = std::ranges::minmax(all);
  const StatedRange stated = input.stated != nullptr ? *input.stated : StatedRange{"", least, most};
  Range range = range_of(stated);
  range.name = column.name;
  const auto tell = [&](const char* code, const std::string& guess, const char* advice,
                        std::string_view word) {
    warnings.push_back(Diagnostic(code, guess)
                           .advise(advice, {{"range", fmt::format("{}={}:{}:{}", range.name,
                                                                  range.low, range.high, word)}}));
  };
  if (range.low >= range.high) {
    if (input.stated != nullptr) return range;
    warnings.push_back(
        Diagnostic("held_input", fmt::format("{} is {} in every row, so it is held there.",
                                             in_quotes(range.name), range.low))
            .advise("To vary it, give its ends in {}.", {{"range"}}));
    return range;
  }
  if (!stated.whole && seems_whole(table, input, range)) {
    range.whole = true;
    // Candidates are taken as they are, so there the guess changes nothing.
    if (second == nullptr)
      tell("whole_input",
           fmt::format("Took {} to be a whole number, as it is in every row.",
                       in_quotes(range.name)),
           "If not, pass {}.", "real");
  }
  if (!stated.log && seems_logarithmic(all, range)) {
    range.log = true;
    tell("log_input",
         fmt::format("Took {} on a log scale, as its values are spread.", in_quotes(range.name)),
         "If not, pass {}.", "linear");
  }
  return range;
}

Matrix side_by_side(const std::vector<Input>& inputs, bool is_second) {
  const auto values = [&](const Input& input) -> const std::vector<double>& {
    return is_second ? input.further : input.column.values;
  };
  Matrix rows(std::ssize(values(inputs.front())), std::ssize(inputs));
  for (Index j = 0; j < rows.cols(); ++j) {
    for (Index i = 0; i < rows.rows(); ++i) rows(i, j) = values(inputs[j])[i];
  }
  return rows;
}

TrialRows from_ranges_alone(const TrialChoice& choice) {
  if (choice.ranges.empty()) {
    throw InputError(Diagnostic("no_input", "there are no trials to take the inputs from.\n")
                         .advise("Give each input's range in {}.", {{"range"}}));
  }
  TrialRows read{{.inputs = Matrix(0, std::ssize(choice.ranges)), .target = choice.target}};
  for (const StatedRange& stated : choice.ranges) {
    if (stated.name == choice.target)
      throw InputError(
          {"bad_range", "it is the target, so it takes no range.", {.column = stated.name}});
    if (std::ranges::count(choice.categories, stated.name) == 0)
      suggestion::check_levels(stated, nullptr);
    read.trials.ranges.push_back(range_of(stated));
  }
  return read;
}

}  // namespace

Table suggestion::without_blank_rows(const Table& table) {
  const TableBody& body = TableBody::of(table);
  std::vector<Index> kept;
  for (Index i = 0; i < body.rows(); ++i) {
    Index j = 0;
    while (j < body.columns() && body.cell(i, j).empty()) ++j;
    if (j < body.columns()) kept.push_back(i);
  }
  return std::ssize(kept) == body.rows() ? table : TableBody::wrap(body.only(kept));
}

TrialRows read_trials(const Table* trials, const TrialChoice& choice, const Table* candidates) {
  if (trials == nullptr && candidates == nullptr) return from_ranges_alone(choice);
  const Table first = trials != nullptr ? suggestion::without_blank_rows(*trials) : *candidates;
  const TableBody& table = TableBody::of(first);
  const TableBody* second =
      trials != nullptr && candidates != nullptr ? &TableBody::of(*candidates) : nullptr;
  const Context context(table.options.threads);
  const std::optional<Index> target =
      trials != nullptr ? find_column(table, choice.target) : look_for_column(table, choice.target);
  TrialRows read{{.target = target ? table.names[*target] : choice.target}, {}, table.warnings};
  if (trials != nullptr && target)
    read.trials.results = read_results(table, *target, choice.goal, read.warnings);
  if (second != nullptr) {
    if (table.header.empty())
      check_nameless_columns(*second, table.names, {&read.trials.target, 1}, table.source);
    std::ranges::copy(second->warnings, std::back_inserter(read.warnings));
  }

  std::vector<Input> inputs = find_inputs(table, choice, target, read.warnings);
  for (Input& input : inputs) {
    read.trials.ranges.push_back(input.column.type == ColumnType::number
                                     ? number_range(table, input, second, read.warnings)
                                     : category_range(input, second));
  }
  suggestion::check_ranges(read.trials.ranges);
  read.trials.inputs =
      trials != nullptr ? side_by_side(inputs, false) : Matrix(0, std::ssize(inputs));
  if (candidates != nullptr) read.candidates = side_by_side(inputs, second != nullptr);
  std::vector<TypedColumn> columns;
  columns.reserve(inputs.size());
  for (Input& input : inputs) columns.push_back(std::move(input.column));
  read.decimal = prevailing_mark(table, columns);
  return read;
}

}  // namespace posterity
