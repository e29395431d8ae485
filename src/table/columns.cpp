// From a table's text to its measurements.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "posterity/table.h"
#include "table/categories.h"
#include "table/decimal_marks.h"
#include "table/names.h"
#include "table/scan.h"

namespace posterity {
namespace {

constexpr Index max_category_levels = 50;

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

  auto [scan, wordy] = split_columns(body, samples, ignored, asked);

  LeftOut left_out;
  std::map<std::string_view, std::vector<std::string>> doubts;
  std::vector<Index> kept;
  for (Index j = 0; j < std::ssize(scan.columns); ++j) {
    const ScannedColumn& column = scan.columns[j];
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
      warn_of_unit(column, result.warnings);
    } else {
      left_out[column.tally.numbers() == 0 ? Role::empty : Role::constant].push_back(column.name);
    }
  }
  scan.keep(kept);

  warn_of_left_out(left_out, result.warnings);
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

  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &NumberColumn::name);
  const std::vector<Index> matched = match_names(body, names, result.warnings);
  Scan scan = scan_as_fitted(body, samples, columns, matched, result.warnings);

  std::vector<Index> wordy;
  for (Index position = 0; position < body.columns(); ++position) {
    if (std::ranges::find(matched, position) != matched.end()) continue;
    if (!preview(body, position, samples[position]).tally.is_numeric()) wordy.push_back(position);
  }
  LeftOut unused;
  sort_out_words(body, wordy, samples, result, unused);
  finish(body, std::move(scan), result);
  return result;
}

Category read_category(const Table& table, std::string_view name) {
  return category_at(table.body(), find_column(table.body(), name), LetterCase::ignored);
}

}  // namespace posterity
