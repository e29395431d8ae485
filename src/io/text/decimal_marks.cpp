#include "io/text/decimal_marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "io/text/notations.h"

namespace posterity {
namespace {

CellKind unsure_kind(const TypedColumn& column) {
  return column.tally.count(CellKind::unsure_comma) > 0 ? CellKind::unsure_comma
                                                        : CellKind::unsure_point;
}

CellKind proof_of(char decimal) { return decimal == '.' ? CellKind::point : CellKind::comma; }
char other_mark(char decimal) { return decimal == '.' ? ',' : '.'; }
const char* name_of_mark(char decimal) { return decimal == '.' ? "point" : "comma"; }
Setting choosing(char decimal) { return {"decimal", name_of_mark(decimal)}; }

std::string first_cell(const TableBody& table, const TypedColumn& column, CellKind kind) {
  return table.cell(column.tally.first_row(kind), column.position);
}

// The mark that the user or the column's own cells prove, if any.
std::optional<char> proven_mark(const TableBody& table, TypedColumn& column) {
  const Index points = column.tally.count(CellKind::point);
  const Index commas = column.tally.count(CellKind::comma);
  if (points + commas == 0) return table.options.decimal;
  const char mark = table.options.decimal.value_or(points >= commas ? '.' : ',');
  const CellKind contrary = proof_of(other_mark(mark));
  if (column.tally.count(contrary) == 0 || column.fault) return mark;
  // In a file with both marks, the option is for the columns that leave doubt.
  if (column.tally.count(proof_of(mark)) == 0 &&
      2 * column.tally.count(contrary) > column.tally.numbers()) {
    return other_mark(mark);
  }
  column.fault =
      Diagnostic("two_decimal_marks",
                 fmt::format("expected a number with a decimal {}, found {}.\n", name_of_mark(mark),
                             in_quotes(first_cell(table, column, contrary))),
                 table.place(column.tally.first_row(contrary), column.position));
  column.fault->advice.push_back(table.options.decimal
                                     ? Advice{"Correct the cell, or change {}.", {{"decimal"}}}
                                     : Advice{"Write the whole column in one way.", {}});
  return mark;
}

// For a column such as 1,234 in a file where nothing proves the mark. Where every cell has the
// mark, a wrong guess changes only the unit; among cells such as 987 it would reorder the rows.
char guess_mark(const TableBody& table, TypedColumn& column, Diagnostics& warnings) {
  const CellKind unsure = unsure_kind(column);
  const bool has_commas = unsure == CellKind::unsure_comma;
  const bool is_usual = !has_commas && table.separator != ';';
  const char mark = has_commas && table.separator != ',' ? ',' : '.';
  // 987 beside 1.237, with no cell such as 1.25, is how thousands look.
  if (is_usual &&
      (column.tally.count(CellKind::plain) == 0 || ValueRange::of(column.values).high < 100))
    return mark;
  const std::string example = in_quotes(first_cell(table, column, unsure));
  if (!is_usual && table.separator != ',' && column.tally.count(unsure) < column.tally.numbers()) {
    if (column.fault) return mark;
    column.fault =
        Diagnostic("ambiguous_decimal_mark",
                   fmt::format("{} could have a decimal mark or a thousands separator.\n", example),
                   table.place(column.tally.first_row(unsure), column.position))
            .advise("Pass {} or {}.", {choosing('.'), choosing(',')});
  } else if (is_usual || warnings.empty() || warnings.back().code != "decimal_mark") {
    warnings.push_back(Diagnostic("decimal_mark",
                                  fmt::format("Numbers such as {} in column {} were read as {}.",
                                              example, in_quotes(column.name),
                                              has_commas && mark == '.' ? "thousands" : "decimals"))
                           .advise("If that is wrong, pass {}.", {choosing(other_mark(mark))}));
  }
  return mark;
}

// For a column such as 1.234 that a fit has seen. The two readings differ a thousandfold, so the
// fit's range nearly always tells.
char mark_by_fit(const TableBody& table, const TypedColumn& column, std::optional<char> of_others) {
  const std::string text = first_cell(table, column, unsure_kind(column));
  NumberColumn format = column.format;
  const auto fits = [&](char mark) {
    format.decimal = mark;
    const double value = read_number(text, format).value;
    return value >= format.low - 0.9 * std::abs(format.low) &&
           value <= format.high + 9 * std::abs(format.high);
  };
  if (fits('.') != fits(',')) return fits('.') ? '.' : ',';
  return of_others.value_or(column.fitted_decimal);
}

}  // namespace

void settle_decimal_marks(const TableBody& table, std::span<TypedColumn* const> columns,
                          Diagnostics& warnings) {
  std::set<char> proven;
  for (TypedColumn* column : columns) {
    if (const std::optional<char> mark = proven_mark(table, *column)) proven.insert(*mark);
  }
  const TypedColumn* first_in_thousands = nullptr;
  std::vector<std::string> in_thousands;
  for (TypedColumn* each : columns) {
    TypedColumn& column = *each;
    const bool is_unsure = column.tally.count(unsure_kind(column)) > 0;
    std::optional<char> mark = proven_mark(table, column);
    // In a file that commas separate, one column's decimal commas say little about 1.234 elsewhere.
    const bool others_tell =
        proven.size() == 1 && (table.separator != ',' || proven.contains('.') ||
                               column.tally.count(CellKind::unsure_point) == 0);
    const std::optional<char> of_others =
        others_tell ? std::optional(*proven.begin()) : std::nullopt;
    if (!mark && is_unsure && column.format.low <= column.format.high)
      mark = mark_by_fit(table, column, of_others);
    if (!mark && of_others) {
      mark = of_others;
      if (is_unsure && (unsure_kind(column) == CellKind::unsure_comma) == (*mark == '.')) {
        if (in_thousands.empty()) first_in_thousands = &column;
        in_thousands.push_back(column.name);
      }
    }
    column.format.decimal = mark ? *mark : is_unsure ? guess_mark(table, column, warnings) : '.';
  }
  if (first_in_thousands == nullptr) return;
  const TypedColumn& first = *first_in_thousands;
  warnings.push_back(
      Diagnostic("decimal_mark",
                 fmt::format("Numbers such as {} in {} were read as thousands, since other columns "
                             "have a decimal {}.",
                             in_quotes(first_cell(table, first, unsure_kind(first))),
                             in_quotes(in_thousands), name_of_mark(first.format.decimal)))
          .advise("If they are decimals, pass {}.", {choosing(other_mark(first.format.decimal))}));
}

char prevailing_mark(const TableBody& table, std::span<const TypedColumn> columns) {
  Index numbers = 0;
  Index points = 0;
  Index commas = 0;
  bool has_commas = false;
  for (const TypedColumn& column : columns) {
    if (column.type != ColumnType::number) continue;
    ++numbers;
    has_commas = has_commas || column.format.decimal == ',';
    if (!column.extent.whole) ++(column.format.decimal == ',' ? commas : points);
  }
  // Between commas, decimal commas need quotes, so a stray column of them is not followed.
  if (table.separator == ',') return points == 0 && 2 * commas > numbers ? ',' : '.';
  return has_commas && commas >= points ? ',' : '.';
}

}  // namespace posterity
