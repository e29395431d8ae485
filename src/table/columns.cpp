// From a table's text to its measurements.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "posterity/table.h"
#include "table/categories.h"
#include "table/codes.h"
#include "table/names.h"
#include "table/numbers.h"
#include "table/roles.h"

namespace posterity {
namespace {

constexpr Index max_category_levels = 50;

using LeftOut = std::map<Role, std::vector<std::string>>;

std::string_view describe(Role role) {
  constexpr auto descriptions =
      std::to_array<std::string_view>({"measurements", "categories, and profiled per cluster",
                                       "identifiers", "dates", "free text", "constant", "empty"});
  return descriptions[static_cast<int>(role)];
}

// Columns of numbers on their way to becoming Measurements.
struct Scan {
  std::vector<ScannedColumn> columns;
  Matrix values;

  void keep(const std::vector<Index>& kept) {
    if (kept.size() == columns.size()) return;
    Scan narrow{{}, Matrix(values.rows(), std::ssize(kept))};
    for (const Index j : kept) narrow.columns.push_back(columns[j]);
    for (Index i = 0; i < values.rows(); ++i) {
      for (Index j = 0; j < std::ssize(kept); ++j) narrow.values(i, j) = values(i, kept[j]);
    }
    *this = std::move(narrow);
  }
};

// Refuses stray cells, settles the decimal marks and blanks the codes that mean missing.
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

// Adds the categories among the columns at `positions` to `result`, and says what each column is.
void sort_out_words(const TableBody& table, const std::vector<Index>& positions,
                    const std::vector<Sample>& samples, Measurements& result, LeftOut& left_out) {
  auto categories = read_categories(table, positions, max_category_levels);
  for (Index c = 0; c < std::ssize(positions); ++c) {
    const Role role = role_of_words(samples[positions[c]], categories[c]);
    left_out[role].push_back(table.names[positions[c]]);
    if (role != Role::category) continue;
    std::ranges::copy(categories[c]->warnings, std::back_inserter(result.warnings));
    result.categories.push_back(std::move(*categories[c]));
  }
}

// A column that is partly numbers may be a measurement with many gaps, so the user must hear of it.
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

void finish(const TableBody& table, Scan scan, Measurements& result) {
  warn_of_empty_rows(table, scan.values, result.warnings);
  for (ScannedColumn& column : scan.columns) {
    column.low = column.tally.low;
    column.high = column.tally.high;
    result.columns.push_back(column);
  }
  result.decimal = prevailing_mark(table, scan.columns);
  result.values = std::move(scan.values);
}

std::set<Index> find_columns(const TableBody& table, std::span<const std::string> names) {
  std::set<Index> positions;
  for (const std::string& name : names) positions.insert(find_column(table, name));
  return positions;
}

}  // namespace

std::vector<std::string> Measurements::names() const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const NumberColumn& column : columns) names.push_back(column.name);
  return names;
}

Measurements choose_columns(const Table& table, const ColumnChoice& choice) {
  const TableBody& body = table.body();
  const std::set<Index> asked = find_columns(body, choice.columns);
  const std::set<Index> ignored = find_columns(body, choice.ignore);
  const std::vector<Sample> samples = sample_columns(body);
  Measurements result{.warnings = body.warnings};

  // The sample only spares the scan columns that are plainly words; the whole column decides.
  Scan scan;
  std::vector<Index> wordy;
  for (Index position = 0; position < body.columns(); ++position) {
    if (ignored.contains(position)) continue;
    ScannedColumn column = preview(body, position, samples[position]);
    const bool has_numbers = column.tally.numbers() >= column.tally.count(CellKind::word);
    if (asked.empty() ? has_numbers : asked.contains(position)) {
      scan.columns.push_back(std::move(column));
    } else if (!has_numbers) {
      wordy.push_back(position);
    }
  }
  scan.values = scan_numbers(body, scan.columns);

  LeftOut left_out;
  std::map<std::string_view, std::vector<std::string>> doubts;
  std::vector<Index> kept;
  for (Index j = 0; j < std::ssize(scan.columns); ++j) {
    const ScannedColumn& column = scan.columns[j];
    // In a short table, a single slip is already a large share.
    const bool has_one_slip = column.tally.count(CellKind::word) == 1 && column.tally.numbers() > 1;
    if (asked.empty() && !column.tally.is_numeric() && !has_one_slip) {
      wordy.push_back(column.position);
      continue;
    }
    const auto [role, doubt] =
        asked.empty() ? role_of_numbers(body, column, samples[column.position], scan.values, j)
                      : Verdict{};
    if (!doubt.empty() && column.tally.low < column.tally.high)
      doubts[doubt].push_back(column.name);
    if (role == Role::measurement) {
      kept.push_back(j);
    } else {
      left_out[role].push_back(column.name);
    }
  }
  scan.keep(kept);
  clean(body, scan, result.warnings);

  std::ranges::sort(wordy);
  sort_out_words(body, wordy, samples, result, left_out);
  if (asked.empty()) {
    for (const Index position : wordy) {
      warn_of_mixture(body, position, samples[position], result.warnings);
    }
  } else {
    left_out.clear();
  }

  kept.clear();
  for (Index j = 0; j < std::ssize(scan.columns); ++j) {
    const ScannedColumn& column = scan.columns[j];
    if (column.tally.low < column.tally.high) {
      kept.push_back(j);
      if (column.unit.empty()) continue;
      result.warnings.push_back(fmt::format("Read column {} as numbers in the unit {}.",
                                            in_quotes(column.name), in_quotes(column.unit)));
    } else {
      left_out[column.tally.numbers() == 0 ? Role::empty : Role::constant].push_back(column.name);
    }
  }
  scan.keep(kept);

  for (const auto& [role, names] : left_out) {
    result.warnings.push_back(
        fmt::format("Left out of the fit as {}: {}.", describe(role), in_quotes(names)));
  }
  for (const auto& [doubt, names] : doubts) {
    result.warnings.push_back(
        fmt::format("Fitted {}, which may hold {}. If so, pass --ignore with the name.",
                    in_quotes(names), doubt));
  }
  if (kept.empty()) {
    if (body.rows() == 1) {
      throw InputError(fmt::format("{} has only one row, which is too few.", body.source));
    }
    std::string message = body.source + " has no usable column: none holds numbers that vary.";
    for (const std::string& warning : result.warnings) message += '\n' + warning;
    throw InputError(message);
  }
  finish(body, std::move(scan), result);
  return result;
}

Measurements match_columns(const Table& table, std::span<const NumberColumn> columns) {
  const TableBody& body = table.body();
  const std::vector<Sample> samples = sample_columns(body);
  Measurements result{.warnings = body.warnings};

  Scan scan;
  std::set<Index> matched;
  std::string inexact;
  for (const NumberColumn& wanted : columns) {
    const Index position = find_column(body, wanted.name);
    if (!matched.insert(position).second) {
      throw InputError(fmt::format("{}: column {} stands for two of the fit's columns.",
                                   body.source, in_quotes(body.names[position])));
    }
    ScannedColumn column = preview(body, position, samples[position]);
    column.low = wanted.low;
    column.high = wanted.high;
    if (column.is_from_fit()) column.decimal = body.options.decimal.value_or(wanted.decimal);
    if (column.name != wanted.name) {
      inexact += fmt::format("{}{} for {}", inexact.empty() ? "" : ", ", in_quotes(column.name),
                             in_quotes(wanted.name));
    }
    if (!column.unit.empty() && !wanted.unit.empty() && column.unit != wanted.unit) {
      throw InputError(fmt::format("{}, column {}: expected the fit's unit {}, found {}.",
                                   body.source, in_quotes(column.name), in_quotes(wanted.unit),
                                   in_quotes(column.unit)));
    }
    if (!column.unit.empty() && wanted.unit.empty()) {
      result.warnings.push_back(fmt::format("Took {} to be the unit that column {} had in the fit.",
                                            in_quotes(column.unit), in_quotes(column.name)));
    }
    if (!body.options.keep_codes) {
      std::ranges::copy(wanted.missing_codes, std::back_inserter(column.missing_codes));
    }
    scan.columns.push_back(std::move(column));
  }
  if (!inexact.empty()) result.warnings.push_back(fmt::format("Took column {}.", inexact));
  scan.values = scan_numbers(body, scan.columns);
  clean(body, scan, result.warnings);
  for (const ScannedColumn& column : scan.columns) {
    if (column.tally.numbers() > 0) continue;
    result.warnings.push_back(fmt::format("Column {} is empty.", in_quotes(column.name)));
  }

  std::vector<Index> wordy;
  for (Index position = 0; position < body.columns(); ++position) {
    if (matched.contains(position)) continue;
    if (!preview(body, position, samples[position]).tally.is_numeric()) wordy.push_back(position);
  }
  LeftOut unused;
  sort_out_words(body, wordy, samples, result, unused);
  finish(body, std::move(scan), result);
  return result;
}

Category read_category(const Table& table, std::string_view name) {
  const std::array position{find_column(table.body(), name)};
  return read_categories(table.body(), position, Table::max_rows).front().value();
}

}  // namespace posterity
