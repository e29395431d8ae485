#include "table/decimal_marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace posterity {
namespace {

CellKind unsure_kind(const ScannedColumn& column) {
  return column.tally.count(CellKind::unsure_comma) > 0 ? CellKind::unsure_comma
                                                        : CellKind::unsure_point;
}

CellKind proof_of(char decimal) { return decimal == '.' ? CellKind::point : CellKind::comma; }

// The mark that the user or the column's own cells prove, if any.
std::optional<char> proven_mark(const TableBody& table, const ScannedColumn& column) {
  const Index points = column.tally.count(CellKind::point);
  const Index commas = column.tally.count(CellKind::comma);
  if (points + commas == 0) return table.options.decimal;
  const char mark = table.options.decimal.value_or(points >= commas ? '.' : ',');
  const CellKind contrary = proof_of(mark == '.' ? ',' : '.');
  if (column.tally.count(contrary) == 0) return mark;
  // In a file with both marks, the flag is for the columns that leave doubt.
  if (column.tally.count(proof_of(mark)) == 0 &&
      2 * column.tally.count(contrary) > column.tally.numbers()) {
    return mark == '.' ? ',' : '.';
  }
  throw InputError(
      fmt::format("{}: expected a number with a decimal {}, found {}.\n{}",
                  first_place(table, column, contrary), mark == '.' ? "point" : "comma",
                  first_cell(table, column, contrary),
                  table.options.decimal
                      ? "Correct the cell, or change --decimal."
                      : "Write the whole column in one way, or pass --ignore with its name."));
}

// For a column such as 1,234 in a file where nothing proves the mark. Where every cell has the
// mark, a wrong guess changes only the unit; among cells such as 987 it would reorder the rows.
char guess_mark(const TableBody& table, const ScannedColumn& column,
                std::vector<std::string>& warnings) {
  const bool has_commas = column.tally.count(CellKind::unsure_comma) > 0;
  if (!has_commas && table.separator != ';') {
    // 987 beside 1.237, with no cell such as 1.25, is how thousands look.
    if (column.tally.count(CellKind::plain) > 0 && column.tally.high >= 100) {
      warnings.push_back(
          fmt::format("Numbers such as {} in column {} were read as decimals. If that is wrong, "
                      "pass --decimal comma.",
                      first_cell(table, column, CellKind::unsure_point), in_quotes(column.name)));
    }
    return '.';
  }
  const CellKind unsure = unsure_kind(column);
  const std::string example = first_cell(table, column, unsure);
  if (table.separator != ',' && column.tally.count(unsure) < column.tally.numbers()) {
    throw InputError(
        fmt::format("{}: {} could have a decimal mark or a thousands separator.\n"
                    "Pass --decimal point or --decimal comma.",
                    first_place(table, column, unsure), example));
  }
  const char mark = has_commas && table.separator != ',' ? ',' : '.';
  if (warnings.empty() || warnings.back().find("--decimal") == std::string::npos) {
    warnings.push_back(fmt::format(
        "Numbers such as {} in column {} were read as {}. If that is wrong, pass --decimal {}.",
        example, in_quotes(column.name), table.separator == ',' ? "thousands" : "decimals",
        mark == '.' ? "comma" : "point"));
  }
  return mark;
}

// For a column such as 1.234 that a fit has seen. The two readings differ a thousandfold, so the
// fit's range nearly always tells.
char mark_by_fit(const TableBody& table, const ScannedColumn& column,
                 std::optional<char> of_others) {
  const CellKind unsure = unsure_kind(column);
  const std::string_view text =
      table.field(column.tally.first_row(unsure), column.position).trimmed();
  const auto fits = [&](char mark) {
    const double value = read_cell(text, mark, column.unit).value;
    return value >= column.low - 0.9 * std::abs(column.low) &&
           value <= column.high + 9 * std::abs(column.high);
  };
  if (fits('.') != fits(',')) return fits('.') ? '.' : ',';
  return of_others.value_or(column.decimal);
}

}  // namespace

bool settle_decimal_marks(const TableBody& table, std::span<ScannedColumn> columns,
                          std::vector<std::string>& warnings) {
  std::set<char> proven;
  for (const ScannedColumn& column : columns) {
    if (const std::optional<char> mark = proven_mark(table, column)) proven.insert(*mark);
  }
  bool changes_values = false;
  std::vector<const ScannedColumn*> as_thousands;
  for (ScannedColumn& column : columns) {
    const bool is_unsure =
        column.tally.count(CellKind::unsure_point) + column.tally.count(CellKind::unsure_comma) > 0;
    std::optional<char> mark = proven_mark(table, column);
    // In a file that commas separate, one column's decimal commas say little about 1.234 elsewhere.
    const bool others_tell =
        proven.size() == 1 && (table.separator != ',' || proven.contains('.') ||
                               column.tally.count(CellKind::unsure_point) == 0);
    const std::optional<char> of_others =
        others_tell ? std::optional(*proven.begin()) : std::nullopt;
    if (!mark && is_unsure && column.is_from_fit()) mark = mark_by_fit(table, column, of_others);
    if (!mark && of_others) {
      mark = of_others;
      const bool has_commas = unsure_kind(column) == CellKind::unsure_comma;
      if (is_unsure && has_commas == (*mark == '.')) as_thousands.push_back(&column);
    }
    if (!mark) mark = is_unsure ? guess_mark(table, column, warnings) : '.';
    changes_values = changes_values || (is_unsure && *mark != column.decimal);
    column.decimal = *mark;
  }
  if (!as_thousands.empty()) {
    std::vector<std::string> names(as_thousands.size());
    std::ranges::transform(as_thousands, names.begin(), &ScannedColumn::name);
    const ScannedColumn& first = *as_thousands.front();
    warnings.push_back(fmt::format(
        "Numbers such as {} in {} were read as thousands, since other columns have a decimal {}. "
        "If they are decimals, pass --decimal {}.",
        first_cell(table, first, unsure_kind(first)), in_quotes(names),
        first.decimal == '.' ? "point" : "comma", first.decimal == '.' ? "comma" : "point"));
  }
  return changes_values;
}

char prevailing_mark(const TableBody& table, std::span<const ScannedColumn> columns) {
  const auto with_decimals = [&](char mark) {
    return std::ranges::count_if(columns, [&](const ScannedColumn& column) {
      return column.decimal == mark && !column.tally.whole;
    });
  };
  const Index commas = with_decimals(',');
  // Between commas, decimal commas need quotes, so a stray column of them is not followed.
  if (table.separator == ',')
    return with_decimals('.') == 0 && 2 * commas > std::ssize(columns) ? ',' : '.';
  const bool has_commas = std::ranges::count(columns, ',', &ScannedColumn::decimal) > 0;
  return has_commas && commas >= with_decimals('.') ? ',' : '.';
}

}  // namespace posterity
