#include "table/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "table/evidence.h"
#include "table/limits.h"
#include "table/rows.h"

namespace posterity {
namespace {

Index distinct_names(const Record& record) {
  std::set<std::string_view> names;
  for (const Field& field : record.fields) {
    if (!field.text.empty()) names.insert(field.text);
  }
  return std::ssize(names);
}

bool rows_end_with_separator(const Top& top, Index header) {
  return std::ranges::all_of(std::span(top.records).subspan(header + 1),
                             [](const Record& row) { return row.fields.back().text.empty(); });
}

// R's write.table starts each row with a name of its own, for which the header has no cell.
bool rows_start_with_names(const Top& top, Index header) {
  std::set<std::string_view> seen;
  double previous = -1;
  for (const Record& row : std::span(top.records).subspan(header + 1)) {
    const Field& name = row.fields.front();
    if (!seen.insert(name.text).second) return false;
    const Cell cell = read_cell(name.text);
    if (name.quoted || !cell.is_number()) continue;
    if (cell.kind != CellKind::plain || cell.value <= previous) return false;
    previous = cell.value;
  }
  return true;
}

// A comment, or prose such as "Fish, spring survey", that has a line of names below it.
bool is_remark(const TableBody& table, const Top& top, const Evidence& evidence, Index i,
               Index data) {
  const auto is_prose = [&](Index record) {
    return text_of(table, top.records[record]).find(std::string{top.separator, ' '}) !=
           std::string_view::npos;
  };
  if (!text_of(table, top.records[i]).starts_with('#') && (!is_prose(i) || is_prose(data)))
    return false;
  for (Index below = i + 1; below < data; ++below) {
    const Record& record = top.records[below];
    if (evidence.numbers(below) == 0 && evidence.words(below) > 0 && !evidence.holds_units(below) &&
        evidence.names_every_column(below) && distinct_names(record) == record.filled() &&
        (!is_prose(below) || text_of(table, top.records[i]).starts_with('#'))) {
      return true;
    }
  }
  return false;
}

// Of the lines above the data, the one with most names; on a tie, the first after the last gap.
std::optional<Index> best_line_of_names(const TableBody& table, const Top& top,
                                        const Evidence& evidence, Index data) {
  const std::vector<Record>& records = top.records;
  std::optional<Index> best;
  Index most = 0;
  for (Index i = 0; i < data; ++i) {
    const Record& record = records[i];
    const bool is_names = evidence.words(i) > 0 || evidence.numbers(i) == 0;
    const bool is_short = record.size() == top.width - 1 && i + 1 == data;
    const bool is_title = record.filled() == 1 && (top.width > 2 || record.size() < top.width) &&
                          !(is_short && rows_start_with_names(top, i));
    if (!is_names || is_title || record.filled() == 0) continue;
    if (is_remark(table, top, evidence, i, data)) continue;
    // A row with a stray word has numbers too, and loses to a line without any.
    const bool has_rival = best && evidence.names_every_column(*best);
    const bool numbers_count = !has_rival && evidence.has_numbers_as_names(i);
    const Index names = distinct_names(record) - (numbers_count ? 0 : evidence.numbers(i));
    if (best && record.size() != top.width && records[*best].size() == top.width) continue;
    const bool fits_better = best && record.size() == top.width &&
                             records[*best].size() < top.width && evidence.numbers(i) == 0;
    if (!best || fits_better || names > most || (names == most && record.follows_gap)) {
      best = i;
      most = names;
    }
  }
  if (!best) return best;
  const Index excess = std::abs(records[*best].size() - top.width);
  const bool is_preamble = excess > 1 && records[data].follows_gap;
  return (evidence.words(*best) > 0 || excess > 0) && !is_preamble ? best : std::nullopt;
}

// The record that names the columns, if any does.
std::optional<Index> find_header(const TableBody& table, const Top& top, const Evidence& evidence) {
  const std::vector<Record>& records = top.records;
  const Index data = evidence.first_data();
  if (data == std::ssize(records)) {
    const auto fits = [&](const Record& record) { return record.size() == top.width; };
    return std::ranges::find_if(records, fits) - records.begin();
  }
  const std::optional<Index> best = best_line_of_names(table, top, evidence, data);
  // Below a full line of names, even odd numbers are a row.
  const bool is_full = best && evidence.names_every_column(*best);
  return !is_full && evidence.has_numbers_as_names(data) ? data : best;
}

std::optional<Index> find_expected_names(const Top& top, const std::vector<std::string>& expected) {
  for (Index i = 0; i < std::ssize(top.records) && !expected.empty(); ++i) {
    std::set<std::string> names;
    for (const Field& field : top.records[i].fields) names.insert(field.value());
    const auto is_there = [&](const std::string& name) { return names.contains(name); };
    if (std::ranges::all_of(expected, is_there)) return i;
  }
  return std::nullopt;
}

// The first record that could be a row, or else the very first.
Index first_possible_row(const Top& top, const Evidence& evidence) {
  for (Index i = 0; i < std::ssize(top.records); ++i) {
    const Record& record = top.records[i];
    const bool fits = record.size() == top.width && (record.filled() > 1 || evidence.words(i) == 0);
    if (fits || evidence.numbers(i) > 0) return i;
  }
  return 0;
}

// Says what else the record taken for the header, or the one below it, might be.
void warn_of_doubtful_header(const TableBody& table, const Top& top, const Evidence& evidence,
                             Index header, std::vector<std::string>& warnings) {
  const Index line = table.line_at(top.records[header].start);
  if (evidence.numbers(header) > 0) {
    warnings.push_back(
        fmt::format("Line {} was read as column names. If it is a row, pass --no-header.", line));
  } else if (table.options.skip) {
    return;
  } else if (!evidence.names_every_column(header)) {
    warnings.push_back(
        fmt::format("Line {0} was read as column names, though some are blank. If it is a title, "
                    "pass --skip {0}.",
                    line));
  } else if (header + 1 < std::ssize(top.records) && evidence.has_numbers_as_names(header + 1)) {
    const Index below = table.line_at(top.records[header + 1].start);
    warnings.push_back(
        fmt::format("Line {} was read as a row. If it names the columns, pass --skip {} --header.",
                    below, below - 1));
  }
}

std::vector<std::string> fit_header(const TableBody& table, const Top& top, Index index) {
  const Record& record = top.records[index];
  std::vector<std::string> header;
  header.reserve(record.fields.size());
  for (const Field& field : record.fields) header.push_back(field.value());
  while (std::ssize(header) > top.width && header.back().empty()) header.pop_back();
  if (std::ssize(header) == top.width - 1) {
    if (rows_end_with_separator(top, index)) {
      header.emplace_back();
    } else if (rows_start_with_names(top, index)) {
      header.emplace(header.begin());
    }
  }
  if (std::ssize(header) != top.width) {
    throw InputError(fmt::format(
        "{}: found {}, but the rows below have {}.\n"
        "If the table starts further down, pass --skip with the number of lines above it. "
        "If {} is not the separator, pass --separator.",
        table.place(record.start), counted(std::ssize(header), "column name"),
        counted(top.width, "field"),
        top.separator == '\t' ? "a tab" : in_quotes(std::string(1, top.separator))));
  }
  return header;
}

std::size_t after_skipped_lines(const TableBody& table) {
  std::size_t start = table.text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  for (Index i = 0; i < table.options.skip.value_or(0) && start < table.text.size(); ++i) {
    start = table.text.find('\n', start) + 1;
  }
  return start;
}

}  // namespace

Layout find_layout(const TableBody& table) {
  const ReadOptions& options = table.options;
  const std::size_t start = after_skipped_lines(table);
  if (table.text.find_first_not_of(" \t\r\n", start) == std::string::npos) {
    return {.first_row = table.text.size()};
  }
  Top top = split_by_best_separator(table, start);
  const std::vector<Record>& records = top.records;
  for (const Record& record : records) {
    if (record.size() > Table::max_columns) {
      refuse_more_than(counted(Table::max_columns, "column"), table.place(record.start));
    }
    check_record_size(table, record.start, record.end);
  }
  if (records.size() == 2 && records[1].size() == top.width + 1 && records[1].fields[0].quoted) {
    ++top.width;  // One row in R's layout cannot outvote its header.
  }
  const Evidence evidence(top, options.missing);

  // The table starts at its header, or else at the first line that could be a row.
  const std::optional<Index> expected = find_expected_names(top, options.expected_names);
  std::optional<Index> header = expected ? expected : find_header(table, top, evidence);
  Index first = header.value_or(first_possible_row(top, evidence));
  if (options.skip && first != 0) {
    first = 0;
    header = evidence.words(0) > 0 ? std::optional<Index>(0) : std::nullopt;
  }
  if (options.header) header = *options.header ? std::optional(first) : std::nullopt;

  Layout layout{top.separator, top.width, {}, records[first].start};
  const auto line = [&](Index i) { return table.line_at(records[i].start); };
  if (first > 0) {
    layout.warnings.push_back(
        fmt::format("Skipped {} above the table. To start elsewhere, pass --skip.",
                    counted(line(first) - 1, "line")));
  }
  if (!header) {
    if (!options.header) {
      layout.warnings.push_back(fmt::format(
          "Line {} was read as a row. If it names the columns, pass --header.", line(first)));
    }
    if (!options.separator && could_be_one_column(top)) {
      layout.warnings.push_back(fmt::format(
          "Lines such as {} were read as two columns. If that is one number with a decimal comma, "
          "pass --separator semicolon.",
          in_quotes(text_of(table, records[first]))));
    }
    return layout;
  }

  layout.header = fit_header(table, top, first);
  layout.first_row = records[first].end;
  if (!options.header && !expected)
    warn_of_doubtful_header(table, top, evidence, first, layout.warnings);
  const bool is_dictated = options.header && options.skip;
  if (!is_dictated && first + 1 < std::ssize(records) && evidence.holds_units(first + 1)) {
    layout.first_row = records[first + 1].end;
    layout.warnings.push_back(fmt::format(
        "Skipped line {0} as units. If it names the columns, pass --skip {1}; if it is a row, pass "
        "--skip {2} --header.",
        line(first + 1), line(first + 1) - 1, line(first) - 1));
  }
  return layout;
}

}  // namespace posterity
