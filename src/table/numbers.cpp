#include "table/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/parallel.h"
#include "base/text.h"

namespace posterity {
namespace {

std::string first_cell(const TableBody& table, const ScannedColumn& column, CellKind kind) {
  return in_quotes(table.field(column.tally.first_row(kind), column.position).value());
}

std::string first_place(const TableBody& table, const ScannedColumn& column, CellKind kind) {
  return table.place(column.tally.first_row(kind), column.position);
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
  if (!has_commas && table.separator != ';') return '.';
  const CellKind unsure = has_commas ? CellKind::unsure_comma : CellKind::unsure_point;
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

// 99, 999, 9999 and so on, with or without a minus or the decimals .9 and .99.
bool is_all_nines(double value) {
  const double size = std::abs(value);
  for (double power = 100; power <= 1e9 && power - 1 <= size; power *= 10) {
    if (size == power - 1 || size == (10 * power - 1) / 10 || size == (100 * power - 1) / 100) {
      return true;
    }
  }
  return false;
}

}  // namespace

void Tally::add(const Cell& cell, Index row) {
  const int kind = static_cast<int>(cell.kind);
  if (counts[kind]++ == 0) first_rows[kind] = row;
  if (!cell.is_number()) return;
  low = std::min(low, cell.value);
  high = std::max(high, cell.value);
  whole = whole && cell.value == std::trunc(cell.value);
}

void Tally::add(const Tally& later) {
  for (int kind = 0; kind < num_cell_kinds; ++kind) {
    if (counts[kind] == 0) first_rows[kind] = later.first_rows[kind];
    counts[kind] += later.counts[kind];
  }
  low = std::min(low, later.low);
  high = std::max(high, later.high);
  whole = whole && later.whole;
}

Index Tally::numbers() const {
  return std::reduce(counts.begin() + static_cast<int>(CellKind::plain), counts.end());
}

Matrix scan_numbers(const TableBody& table, std::span<ScannedColumn> columns) {
  const Index width = std::ssize(columns);
  std::vector<Index> slots;  // For each column of the table up to the last one wanted; -1 to skip.
  for (Index j = 0; j < width; ++j) {
    slots.resize(std::max(std::ssize(slots), columns[j].position + 1), -1);
    slots[columns[j].position] = j;
  }
  const std::vector<std::string>& missing = table.options.missing;
  const auto read = [&](std::string_view text, const ScannedColumn& column) {
    if (std::ranges::find(missing, text) != missing.end()) return Cell{};
    const Cell cell = column.unit.empty() ? read_cell(text, column.decimal)
                                          : read_cell(text, column.decimal, column.unit);
    const std::vector<double>& codes = column.missing_codes;
    return std::ranges::find(codes, cell.value) == codes.end() ? cell : Cell{};
  };

  Matrix values(table.rows(), width);
  const Index block_rows = std::max<Index>(1000, cells_per_block / table.columns());
  std::vector<std::vector<Tally>> tallies((table.rows() + block_rows - 1) / block_rows);
  parallel_for(std::ssize(tallies), thread_count(table.options.threads), [&](Index block) {
    std::vector<Tally> tally(width);
    for (Index i = block * block_rows; i < std::min(table.rows(), (block + 1) * block_rows); ++i) {
      FieldReader reader = table.row(i);
      for (const Index j : slots) {
        const Field field = reader.next();
        if (j < 0) continue;
        const Cell cell = read(field.trimmed(), columns[j]);
        values(i, j) = cell.value;
        tally[j].add(cell, i);
      }
    }
    tallies[block] = std::move(tally);
  });
  for (Index j = 0; j < width; ++j) {
    columns[j].tally = {};
    for (const std::vector<Tally>& block : tallies) columns[j].tally.add(block[j]);
  }
  return values;
}

void require_numbers(const TableBody& table, const ScannedColumn& column) {
  for (const CellKind kind : {CellKind::word, CellKind::infinite}) {
    if (column.tally.count(kind) == 0) continue;
    const bool may_be_header = table.header.empty() && column.tally.first_row(kind) == 0;
    throw InputError(
        fmt::format("{0}: expected a {1}number{2}, found {3}.\nIf this marks a missing value, pass "
                    "--missing {3}. "
                    "To leave the column out of a fit, pass --ignore {4}.{5}",
                    first_place(table, column, kind), kind == CellKind::word ? "" : "finite ",
                    column.unit.empty() ? "" : " in " + in_quotes(column.unit),
                    first_cell(table, column, kind), in_quotes(column.name),
                    may_be_header ? " If the line names the columns, pass --header." : ""));
  }
}

bool settle_decimal_marks(const TableBody& table, std::span<ScannedColumn> columns,
                          std::vector<std::string>& warnings) {
  std::set<char> proven;
  for (const ScannedColumn& column : columns) {
    if (const std::optional<char> mark = proven_mark(table, column)) proven.insert(*mark);
  }
  bool changes_values = false;
  for (ScannedColumn& column : columns) {
    const bool is_unsure =
        column.tally.count(CellKind::unsure_point) + column.tally.count(CellKind::unsure_comma) > 0;
    std::optional<char> mark = proven_mark(table, column);
    // In a file that commas separate, one column's decimal commas say little about 1.234 elsewhere.
    const bool others_tell =
        proven.size() == 1 && (table.separator != ',' || proven.contains('.') ||
                               column.tally.count(CellKind::unsure_point) == 0);
    if (!mark && others_tell) mark = *proven.begin();
    if (!mark) mark = is_unsure ? guess_mark(table, column, warnings) : '.';
    changes_values = changes_values || (is_unsure && *mark != column.decimal);
    column.decimal = *mark;
  }
  return changes_values;
}

std::vector<double> find_missing_codes(MatrixView values, Index j, const Tally& tally) {
  if (!is_all_nines(tally.low) && !is_all_nines(tally.high)) return {};
  std::set<double> suspects;
  Tally rest;
  for (Index i = 0; i < values.rows(); ++i) {
    const double value = values(i, j);
    if (is_all_nines(value)) {
      suspects.insert(value);
    } else if (!std::isnan(value)) {
      rest.add({CellKind::plain, value}, i);
    }
  }
  if (rest.numbers() < 5) return {};
  // Prices and percentages end in nines too, so a positive code must lie further out.
  const double range = rest.high - rest.low;
  std::vector<double> codes;
  std::ranges::copy_if(suspects, std::back_inserter(codes), [&](double code) {
    if (code < 0) return rest.low >= 0 || (range > 0 && rest.low - code > range);
    return range > 0 && code - rest.high > 3 * range;
  });
  return codes;
}

}  // namespace posterity
