#include "table/stated.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <unordered_map>

#include "base/text.h"

namespace posterity {
namespace {

bool has_levels(const Column& column) {
  return column.type == ColumnType::category || column.type == ColumnType::text;
}

std::string text_of_value(const Column& column, double value) {
  if (std::isnan(value)) return "";
  if (has_levels(column)) return column.levels[static_cast<std::size_t>(value)];
  return column.type == ColumnType::time ? time_text(value) : fmt::format("{}", value);
}

// With the levels that some row has, in order of first appearance or as they were declared.
StoredColumn as_levels(const Column& column, Index most_spellings) {
  const bool is_declared = column.type == ColumnType::category;
  StoredColumn spelled{{column.name, is_declared ? column.type : ColumnType::text}};
  std::unordered_map<double, double> codes;
  const auto code_of = [&](double value) {
    const auto [entry, is_new] = codes.try_emplace(value, spelled.levels.size());
    if (is_new) spelled.levels.push_back(text_of_value(column, value));
    return entry->second;
  };
  if (is_declared) {
    std::vector<bool> used(column.levels.size());
    for (const double value : column.values) {
      if (!std::isnan(value)) used[static_cast<std::size_t>(value)] = true;
    }
    for (std::size_t k = 0; k < used.size(); ++k) {
      if (used[k]) code_of(static_cast<double>(k));
    }
  }
  for (const double value : column.values) {
    spelled.is_cut = !is_declared && std::ssize(spelled.levels) > most_spellings;
    if (spelled.is_cut) break;
    spelled.values.push_back(std::isnan(value) ? value : code_of(value));
  }
  return spelled;
}

}  // namespace

std::string time_text(double seconds) {
  constexpr double day = 86'400;
  constexpr double latest = 1e12;  // Within the years that std::chrono counts.
  if (!(std::abs(seconds) < latest)) return fmt::format("{}", seconds);
  seconds = std::round(seconds * 1e6) / 1e6;
  const double days = std::floor(seconds / day);
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(static_cast<int>(days))));
  std::string text =
      fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  const auto micro = static_cast<Index>(std::round((seconds - days * day) * 1e6));
  if (micro == 0) return text;
  const Index whole = micro / 1'000'000;
  text += fmt::format(" {:02}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
  return micro % 1'000'000 == 0 ? text : text + fmt::format(".{:06}", micro % 1'000'000);
}

StatedTable::StatedTable(std::vector<Column> columns, std::string source, ReadOptions options)
    : TableBody(std::move(source), std::move(options)), stated(std::move(columns)) {
  for (const Column& column : stated) header.push_back(column.name);
  name_columns(std::ssize(stated));
  for (Index j = 0; j < std::ssize(stated); ++j) {
    Column& column = stated[j];
    column.name = names[j];
    writes_points = writes_points ||
                    (column.type == ColumnType::number && !ValueRange::of(column.values).whole);
    const auto lacks_level = [&](double code) {
      return !std::isnan(code) && (code < 0 || code >= static_cast<double>(column.levels.size()) ||
                                   code != std::trunc(code));
    };
    if (column.values.size() != stated[0].values.size() ||
        (has_levels(column) && std::ranges::any_of(column.values, lacks_level))) {
      throw InputError({"bad_column",
                        "expected a value for each row, and a level for each code.",
                        {.source = this->source, .column = column.name}});
    }
  }
}

Index StatedTable::rows() const { return stated.empty() ? 0 : std::ssize(stated[0].values); }

std::string StatedTable::cell(Index row, Index column) const {
  return text_of_value(stated[column], stated[column].values[row]);
}

std::vector<StoredColumn> StatedTable::fetch(Positions positions, Index most_spellings,
                                             std::optional<char> /*decimal*/) const {
  std::vector<StoredColumn> fetched;
  for (const Index j : positions) {
    if (has_levels(stated[j])) {
      fetched.push_back(as_levels(stated[j], most_spellings));
      continue;
    }
    StoredColumn& column = fetched.emplace_back(StoredColumn{stated[j]});
    for (Index i = 0; i < rows(); ++i) {
      const double value = column.values[i];
      using enum CellKind;
      column.tally.add(std::isnan(value) ? missing : std::isinf(value) ? infinite : plain, i);
    }
  }
  return fetched;
}

std::vector<StoredColumn> StatedTable::spell(Positions positions, Index most_spellings) const {
  std::vector<StoredColumn> spelled;
  for (const Index j : positions) spelled.push_back(as_levels(stated[j], most_spellings));
  return spelled;
}

std::shared_ptr<const TableBody> StatedTable::only(std::span<const Index> rows) const {
  auto fewer = std::make_shared<StatedTable>(*this);
  fewer->row_numbers.clear();
  for (const Index i : rows) fewer->row_numbers.push_back(row_numbers.empty() ? i : row_numbers[i]);
  for (Index j = 0; j < columns(); ++j) {
    std::vector<double>& values = fewer->stated[j].values;
    values.clear();
    for (const Index i : rows) values.push_back(stated[j].values[i]);
  }
  return fewer;
}

Place StatedTable::place_of_row(Index row) const {
  return {.row = row_numbers.empty() ? row : row_numbers[row]};
}

Table Table::from_columns(std::vector<Column> columns, std::string source,
                          const ReadOptions& options) {
  return TableBody::wrap(
      std::make_shared<const StatedTable>(std::move(columns), std::move(source), options));
}

}  // namespace posterity
