#include "table/scan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "table/codes.h"
#include "table/decimal_marks.h"
#include "table/names.h"

namespace posterity {
namespace {

std::string_view describe(Role role) {
  constexpr auto descriptions =
      std::to_array<std::string_view>({"measurements", "categories, and profiled per cluster",
                                       "identifiers", "dates", "free text", "constant", "empty"});
  return descriptions[static_cast<int>(role)];
}

}  // namespace

void Scan::keep(const std::vector<Index>& kept) {
  if (kept.size() == columns.size()) return;
  Scan narrow{{}, Matrix(values.rows(), std::ssize(kept))};
  for (const Index j : kept) narrow.columns.push_back(columns[j]);
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < std::ssize(kept); ++j) narrow.values(i, j) = values(i, kept[j]);
  }
  *this = std::move(narrow);
}

std::set<Index> find_columns(const TableBody& table, std::span<const std::string> names) {
  std::set<Index> positions;
  for (const std::string& name : names) positions.insert(find_column(table, name));
  return positions;
}

SplitColumns split_columns(const TableBody& table, const std::vector<Sample>& samples,
                           const std::set<Index>& skipped, const std::set<Index>& asked) {
  // The sample only spares the scan columns that are plainly words; the whole column decides.
  SplitColumns split;
  Scan& scan = split.numbers;
  for (Index position = 0; position < table.columns(); ++position) {
    if (skipped.contains(position)) continue;
    ScannedColumn column = preview(table, position, samples[position]);
    const bool has_numbers = column.tally.numbers() >= column.tally.count(CellKind::word);
    if (asked.empty() ? has_numbers : asked.contains(position)) {
      scan.columns.push_back(std::move(column));
    } else if (!has_numbers) {
      split.words.push_back(position);
    }
  }
  scan.values = scan_numbers(table, scan.columns);

  std::vector<Index> kept;
  for (Index j = 0; j < std::ssize(scan.columns); ++j) {
    const Tally& tally = scan.columns[j].tally;
    // In a short table, a single slip is already a large share.
    const bool has_one_slip = tally.count(CellKind::word) == 1 && tally.numbers() > 1;
    if (!asked.empty() || tally.is_numeric() || has_one_slip) {
      kept.push_back(j);
    } else {
      split.words.push_back(scan.columns[j].position);
    }
  }
  scan.keep(kept);
  std::ranges::sort(split.words);
  return split;
}

void clean(const TableBody& table, Scan& scan, std::vector<std::string>& warnings) {
  const auto rescan = [&] {
    scan.values = {};
    scan.values = scan_numbers(table, scan.columns);
  };
  for (const ScannedColumn& column : scan.columns) require_numbers(table, column);
  if (settle_decimal_marks(table, scan.columns, warnings)) rescan();

  std::map<double, std::vector<std::string>> columns_by_code;
  std::map<double, std::vector<std::string>> columns_by_doubt;
  for (Index j = 0; j < std::ssize(scan.columns) && !table.options.keep_codes; ++j) {
    ScannedColumn& column = scan.columns[j];
    const MissingCodes codes = find_missing_codes(scan.values, j, column);
    for (const double code : codes.possible) columns_by_doubt[code].push_back(column.name);
    for (const double code : codes.evident) {
      column.missing_codes.push_back(code);
      columns_by_code[code].push_back(column.name);
    }
  }
  for (const auto& [code, names] : columns_by_code) {
    warnings.push_back(
        fmt::format("Took {} to mean missing in {}. If it is a measurement, pass --keep-codes.",
                    code, in_quotes(names)));
  }
  for (const auto& [code, names] : columns_by_doubt) {
    warnings.push_back(fmt::format(
        "Kept {0} in {1}, though it lies apart from the other values. If it means missing, pass "
        "--missing \"{0}\".",
        code, in_quotes(names)));
  }
  if (!columns_by_code.empty()) rescan();
}

std::vector<Index> match_names(const TableBody& table, std::span<const std::string> names,
                               std::vector<std::string>& warnings) {
  std::vector<Index> positions;
  std::string inexact;
  for (const std::string& name : names) {
    const Index position = find_column(table, name);
    const std::string& found = table.names[position];
    if (std::ranges::find(positions, position) != positions.end()) {
      throw InputError(fmt::format("{}: column {} stands for two of the fit's columns.",
                                   table.source, in_quotes(found)));
    }
    positions.push_back(position);
    if (found == name) continue;
    inexact +=
        fmt::format("{}{} for {}", inexact.empty() ? "" : ", ", in_quotes(found), in_quotes(name));
  }
  if (!inexact.empty()) warnings.push_back(fmt::format("Took column {}.", inexact));
  return positions;
}

Scan scan_as_fitted(const TableBody& table, const std::vector<Sample>& samples,
                    std::span<const NumberColumn> columns, std::span<const Index> positions,
                    std::vector<std::string>& warnings, Need need) {
  Scan scan;
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const NumberColumn& wanted = columns[j];
    ScannedColumn column = preview(table, positions[j], samples[positions[j]]);
    column.need = need;
    column.low = wanted.low;
    column.high = wanted.high;
    if (column.is_from_fit()) column.decimal = table.options.decimal.value_or(wanted.decimal);
    if (!column.unit.empty() && !wanted.unit.empty() && column.unit != wanted.unit) {
      throw InputError(fmt::format("{}, column {}: expected the fit's unit {}, found {}.",
                                   table.source, in_quotes(column.name), in_quotes(wanted.unit),
                                   in_quotes(column.unit)));
    }
    if (!column.unit.empty() && wanted.unit.empty()) {
      warnings.push_back(fmt::format("Took {} to be the unit that column {} had in the fit.",
                                     in_quotes(column.unit), in_quotes(column.name)));
    }
    if (!table.options.keep_codes) {
      std::ranges::copy(wanted.missing_codes, std::back_inserter(column.missing_codes));
    }
    scan.columns.push_back(std::move(column));
  }
  scan.values = scan_numbers(table, scan.columns);
  clean(table, scan, warnings);
  for (const ScannedColumn& column : scan.columns) {
    if (column.tally.numbers() > 0) continue;
    warnings.push_back(fmt::format("Column {} is empty.", in_quotes(column.name)));
  }
  return scan;
}

void warn_of_mixture(const TableBody& table, Index position, const Sample& sample,
                     std::vector<std::string>& warnings) {
  const auto kind_is = [&](bool number) {
    return [&, number](std::string_view text) {
      const Cell cell = glance_at(text, table.options.missing);
      return number ? cell.is_number() : cell.kind == CellKind::word;
    };
  };
  const auto number = std::ranges::find_if(sample, kind_is(true));
  const auto word = std::ranges::find_if(sample, kind_is(false));
  if (number == sample.end()) return;
  const std::string name = in_quotes(table.names[position]);
  if (word != sample.end()) {
    warnings.push_back(fmt::format(
        "Column {0} mixes numbers with words such as {1}. If that marks a missing value, pass "
        "--missing {1}.",
        name, in_quotes(*word)));
  } else {
    warnings.push_back(fmt::format("Column {} has numbers that are not all in one unit.", name));
  }
}

void warn_of_unit(const NumberColumn& column, std::vector<std::string>& warnings) {
  if (column.unit.empty()) return;
  warnings.push_back(fmt::format("Read column {} as numbers in the unit {}.",
                                 in_quotes(column.name), in_quotes(column.unit)));
}

void warn_of_empty_rows(const TableBody& table, MatrixView values,
                        std::vector<std::string>& warnings) {
  Index count = 0;
  Index first = 0;
  for (Index i = 0; i < values.rows(); ++i) {
    const auto is_missing = [](double value) { return std::isnan(value); };
    if (std::ranges::all_of(values.row(i), is_missing) && count++ == 0) first = i;
  }
  if (count == 0) return;
  warnings.push_back(fmt::format("Kept {} with no measurement, starting at line {}.",
                                 counted(count, "row"), table.line_at(table.row_starts[first])));
}

void warn_of_left_out(const LeftOut& left_out, std::vector<std::string>& warnings) {
  for (const auto& [role, names] : left_out) {
    warnings.push_back(
        fmt::format("Left out of the fit as {}: {}.", describe(role), in_quotes(names)));
  }
}

}  // namespace posterity
