// A table as clustering takes it.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "table/names.h"
#include "transform/transform.h"

namespace posterity {
namespace {

// Of a category that is only profiled: more would not be read.
constexpr Index max_category_levels = 50;
// Of one that is fitted unasked: room for the countries, while most subjects and notes stay out.
constexpr Index max_fitted_levels = 250;

Category to_category(TypedColumn column) {
  Category category{
      std::move(column.name), std::move(column.levels), {}, std::move(column.warnings)};
  category.codes.reserve(column.values.size());
  for (const double code : column.values)
    category.codes.push_back(std::isnan(code) ? -1 : static_cast<int>(code));
  return category;
}

// Those among the columns that are neither `used` nor `ignored`, for the profiles.
std::vector<Category> other_categories(const TableBody& table, const Selection& used,
                                       std::set<Index> ignored) {
  for (const TypedColumn& column : used.columns) ignored.insert(column.position);
  std::vector<Index> others;
  for (Index j = 0; j < table.columns(); ++j) {
    if (!ignored.contains(j)) others.push_back(j);
  }
  std::vector<Category> categories;
  Diagnostics unused;
  for (TypedColumn& column : guess_types(table, others, max_category_levels, unused)) {
    if (role_of_levels(column, max_category_levels, Purpose::clustering) != Role::category)
      continue;
    categories.push_back(to_category(std::move(column)));
  }
  return categories;
}

Measurements to_measurements(const TableBody& table, Selection numbers,
                             std::vector<Category> categories) {
  warn_of_empty_rows(table, numbers.columns, numbers.warnings);
  Inputs inputs = to_inputs(table, std::move(numbers));
  return {std::move(inputs.values),
          {inputs.columns.begin(), inputs.columns.end()},
          std::move(categories),
          std::move(inputs.warnings),
          inputs.decimal};
}

// Classes that are fitted give back themselves, which is seldom what is wanted.
void warn_of_class_labels(Selection& chosen, const std::set<Index>& declared) {
  std::vector<std::string> names;
  for (const TypedColumn& column : chosen.columns) {
    if (column.type == ColumnType::category && !declared.contains(column.position) &&
        names_classes(column.name)) {
      names.push_back(column.name);
    }
  }
  if (names.empty() || names.size() == chosen.columns.size()) return;
  chosen.warnings.push_back(
      Diagnostic("doubtful_input",
                 fmt::format("Fitted {}, which may hold class labels.", in_quotes(names)))
          .advise("If so, pass {} with the name.", {{"ignore"}}));
}

[[noreturn]] void refuse_table(const TableBody& table, std::string_view lacks,
                               Diagnostics warnings) {
  if (table.rows() == 1) refuse_selection(table, "only one row, which is too few", {});
  warnings.insert(warnings.begin(), table.warnings.begin(), table.warnings.end());
  refuse_selection(table, lacks, warnings);
}

ClusterInputs to_cluster_inputs(const TableBody& table, Selection chosen,
                                std::vector<Category> profiled) {
  warn_of_empty_rows(table, chosen.columns, chosen.warnings);
  return {to_inputs(table, std::move(chosen)), std::move(profiled)};
}

}  // namespace

std::vector<int> level_counts(std::span<const Variable> columns) {
  std::vector<int> counts(columns.size());
  std::ranges::transform(columns, counts.begin(), [](const Variable& column) {
    return static_cast<int>(column.levels.size());
  });
  return counts;
}

ClusterInputs choose_cluster_inputs(const Table& table, const InputChoice& choice) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  Selection chosen = select_inputs(body, {.max_levels = max_fitted_levels}, choice);
  if (chosen.columns.empty() || body.rows() == 1) {
    refuse_table(body, "no usable column: none holds numbers or categories that vary",
                 chosen.warnings);
  }
  for (TypedColumn& column : chosen.columns) sort_levels(column);
  std::vector<Category> profiled;
  if (choice.columns.empty()) {
    warn_of_class_labels(chosen, find_columns(body, choice.categories));
  } else {
    profiled = other_categories(body, chosen, find_columns(body, choice.ignore));
  }
  return to_cluster_inputs(body, std::move(chosen), std::move(profiled));
}

ClusterInputs match_cluster_inputs(const Table& table, std::span<const Variable> columns) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  Selection read = read_variables(body, columns);
  std::vector<Category> profiled = other_categories(body, read, {});
  return to_cluster_inputs(body, std::move(read), std::move(profiled));
}

std::vector<double> read_row_weights(const Table& table, std::string_view name) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  const Index position = find_column(body, name);
  Diagnostics unused;
  TypedColumn column = std::move(read_as_numbers(body, {&position, 1}, {}, unused).front());
  accept(column, unused, false);
  const auto bad = std::ranges::find_if(column.values, [](double w) { return !(w >= 0); });
  if (bad != column.values.end()) {
    const Index row = bad - column.values.begin();
    throw InputError({"bad_weight",
                      fmt::format("expected a weight of 0 or more, found {}.",
                                  in_quotes(body.cell(row, position))),
                      body.place(row, position)});
  }
  if (std::ranges::max(column.values) == 0) {
    throw InputError(
        {"bad_weight", "every weight is 0.", {.source = body.source, .column = column.name}});
  }
  return std::move(column.values);
}

std::vector<std::string> Measurements::names() const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const NumberColumn& column : columns) names.push_back(column.name);
  return names;
}

Measurements choose_columns(const Table& table, const ColumnChoice& choice) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  Selection chosen =
      select_inputs(body, {.max_levels = max_category_levels}, {choice.columns, choice.ignore});
  std::vector<Category> categories;
  if (!choice.columns.empty())
    categories = other_categories(body, chosen, find_columns(body, choice.ignore));
  std::vector<std::string> names;
  const auto is_category = [](const TypedColumn& column) {
    return column.type == ColumnType::category;
  };
  for (TypedColumn& column : chosen.columns) {
    if (!is_category(column)) continue;
    names.push_back(column.name);
    categories.push_back(to_category(std::move(column)));
  }
  std::erase_if(chosen.columns, is_category);
  if (!names.empty()) {
    chosen.warnings.emplace_back(
        "left_out", fmt::format("Left out of the fit as categories, and profiled per cluster: {}.",
                                in_quotes(names)));
  }
  if (chosen.columns.empty())
    refuse_table(body, "no usable column: none holds numbers that vary", chosen.warnings);
  return to_measurements(body, std::move(chosen), std::move(categories));
}

Measurements match_columns(const Table& table, std::span<const NumberColumn> columns) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  std::vector<Variable> variables;
  for (const NumberColumn& column : columns) variables.push_back({column});
  Selection read = read_variables(body, variables);
  std::vector<Category> categories = other_categories(body, read, {});
  return to_measurements(body, std::move(read), std::move(categories));
}

Category read_category(const Table& table, std::string_view name) {
  const TableBody& body = TableBody::of(table);
  const Index position = find_column(body, name);
  return to_category(std::move(read_as_levels(body, {&position, 1}, LetterCase::ignored).front()));
}

}  // namespace posterity
