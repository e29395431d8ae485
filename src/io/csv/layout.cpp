#include "io/csv/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "io/csv/evidence.h"
#include "io/csv/rows.h"
#include "table/limits.h"

namespace posterity {
namespace {

Setting skipping(Index lines) { return {"skip", std::to_string(lines)}; }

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
bool is_remark(const TextTable& table, const Top& top, const Evidence& evidence, Index i,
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
std::optional<Index> best_line_of_names(const TextTable& table, const Top& top,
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
std::optional<Index> find_header(const TextTable& table, const Top& top, const Evidence& evidence) {
  const std::vector<Record>& records = top.records;
  if (const std::optional<Index> codes = evidence.import_codes()) return *codes - 2;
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
void warn_of_doubtful_header(const TextTable& table, const Top& top, const Evidence& evidence,
                             Index header, Diagnostics& warnings) {
  const Index line = table.line_at(top.records[header].start);
  if (evidence.numbers(header) > 0) {
    warnings.push_back(
        Diagnostic("doubtful_header", fmt::format("Line {} was read as column names.", line))
            .advise("If it is a row, pass {}.", {{"header", "false"}}));
  } else if (table.options.skip) {
    return;
  } else if (!evidence.names_every_column(header)) {
    warnings.push_back(
        Diagnostic("doubtful_header",
                   fmt::format("Line {} was read as column names, though some are blank.", line))
            .advise("If it is a title, pass {}.", {skipping(line)}));
  } else if (header + 1 < std::ssize(top.records) && evidence.has_numbers_as_names(header + 1)) {
    const Index below = table.line_at(top.records[header + 1].start);
    warnings.push_back(
        Diagnostic("doubtful_header", fmt::format("Line {} was read as a row.", below))
            .advise("If it names the columns, pass {} {}.",
                    {skipping(below - 1), {"header", "true"}}));
  }
}

std::vector<std::string> fit_header(const TextTable& table, const Top& top, Index index) {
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
    const std::string separator =
        top.separator == '\t' ? "a tab" : in_quotes(std::string(1, top.separator));
    throw InputError(
        Diagnostic(
            "header_width",
            fmt::format("found {}, but the rows below have {}.\n",
                        counted(std::ssize(header), "column name"), counted(top.width, "field")),
            table.place(record.start))
            .advise("If the table starts further down, pass {} with the number of lines above it.",
                    {{"skip"}})
            .advise("If " + separator + " is not the separator, pass {}.", {{"separator"}}));
  }
  return header;
}

std::size_t after_skipped_lines(const TextTable& table) {
  std::size_t start = table.text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  for (Index i = 0; i < table.options.skip.value_or(0) && start < table.text.size(); ++i) {
    start = table.text.find('\n', start) + 1;
  }
  return start;
}

}  // namespace

Layout find_layout(const TextTable& table) {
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
  layout.writes_na = evidence.writes_na();
  layout.writes_points = evidence.writes_points();
  const auto line = [&](Index i) { return table.line_at(records[i].start); };
  if (first > 0) {
    layout.warnings.push_back(
        Diagnostic("skipped_title",
                   fmt::format("Skipped {} above the table.", counted(line(first) - 1, "line")))
            .advise("To start elsewhere, pass {}.", {{"skip"}}));
  }
  if (!header) {
    if (!options.header) {
      layout.warnings.push_back(
          Diagnostic("no_header", fmt::format("Line {} was read as a row.", line(first)))
              .advise("If it names the columns, pass {}.", {{"header", "true"}}));
    }
    if (!options.separator && could_be_one_column(top)) {
      layout.warnings.push_back(
          Diagnostic("doubtful_separator", fmt::format("Lines such as {} were read as two columns.",
                                                       in_quotes(text_of(table, records[first]))))
              .advise("If that is one number with a decimal comma, pass {}.",
                      {{"separator", "semicolon"}}));
    }
    return layout;
  }

  layout.header = fit_header(table, top, first);
  layout.first_row = records[first].end;
  if (!options.header && !expected)
    warn_of_doubtful_header(table, top, evidence, first, layout.warnings);
  const bool is_dictated = options.header && options.skip;
  const Index last = is_dictated ? first : evidence.end_of_header(first);
  if (last > first) {
    layout.first_row = records[last].end;
    const std::string lines = last == first + 1
                                  ? fmt::format("line {}", line(last))
                                  : fmt::format("lines {} to {}", line(first + 1), line(last));
    layout.warnings.push_back(
        Diagnostic("skipped_header_lines",
                   fmt::format("Skipped {} as {}.", lines,
                               evidence.holds_units(first + 1) ? "units" : "part of the header"))
            .advise(
                "If it names the columns, pass {}; if it is a row, pass {} {}.",
                {skipping(line(first + 1) - 1), skipping(line(first) - 1), {"header", "true"}}));
  }
  return layout;
}

}  // namespace posterity
