// A table as clustering takes it.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "table/names.h"
#include "transform/transform.h"

namespace posterity {
namespace {

constexpr Index max_category_levels = 50;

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
  Inputs inputs = to_inputs(table, std::move(numbers));
  warn_of_empty_rows(table, inputs.values, inputs.warnings);
  return {std::move(inputs.values),
          {inputs.columns.begin(), inputs.columns.end()},
          std::move(categories),
          std::move(inputs.warnings),
          inputs.decimal};
}

}  // namespace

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
  if (chosen.columns.empty()) {
    if (body.rows() == 1) refuse_selection(body, "only one row, which is too few", {});
    chosen.warnings.insert(chosen.warnings.begin(), body.warnings.begin(), body.warnings.end());
    refuse_selection(body, "no usable column: none holds numbers that vary", chosen.warnings);
  }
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
