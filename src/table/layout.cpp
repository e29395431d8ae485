#include "table/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "table/cells.h"

namespace posterity {
namespace {

constexpr Index records_examined = 200;

struct Record {
  std::size_t start = 0;
  std::size_t end = 0;
  std::vector<Field> fields;
  bool follows_gap = false;  ///< A blank line, or one of bare separators, lies right above.

  [[nodiscard]] Index size() const { return std::ssize(fields); }
  [[nodiscard]] Index filled() const {
    return std::ranges::count_if(fields, [](const Field& field) { return !field.text.empty(); });
  }
};

// The first records of the file, as one separator splits them.
struct Top {
  char separator = ',';
  std::vector<Record> records;
  Index width = 0;      ///< The commonest number of fields; the earliest such on a tie.
  double agreeing = 0;  ///< The share of records that have it.
};

Top split_top(const TableBody& table, std::size_t start, char separator) {
  const std::string_view text = table.text;
  Top top{separator};
  std::map<Index, Index> widths;
  bool gap = false;
  while (start < text.size() && std::ssize(top.records) < records_examined) {
    Record record{.start = start, .follows_gap = gap};
    FieldReader reader(text.substr(start), separator);
    while (!reader.done() && record.size() <= Table::max_columns) {
      record.fields.push_back(reader.next());
    }
    if (record.size() > Table::max_columns && separator != ' ') {
      throw InputError(fmt::format("{}: found more than {}, which is the most that can be read.",
                                   table.place(start), counted(Table::max_columns, "column")));
    }
    start = record.end = reader.position() - text.data();
    gap = record.filled() == 0;
    if (gap && record.size() == 1 && !record.fields[0].quoted) continue;
    ++widths[record.size()];
    top.records.push_back(std::move(record));
  }
  for (const Record& record : top.records) {
    if (widths[record.size()] > widths[top.width]) top.width = record.size();
  }
  top.agreeing = static_cast<double>(widths[top.width]) / std::max<double>(1, top.records.size());
  return top;
}

std::string_view text_of(const TableBody& table, const Record& record) {
  return trim(std::string_view(table.text).substr(record.start, record.end - record.start - 1));
}

// A lone name above lines such as 12,5 heads one column, not two.
bool is_one_column(const TableBody& table, const Top& top) {
  const auto is_one_cell = [&](const Record& record) {
    return record.size() == 1 || glance_at(text_of(table, record), {}).kind != CellKind::word;
  };
  return top.records.front().size() == 1 && std::ranges::all_of(top.records, is_one_cell);
}

// The separator on which most records agree. A comma loses a tie, as it is also a decimal mark.
Top split_by_best_separator(const TableBody& table, std::size_t start) {
  if (table.options.separator) return split_top(table, start, *table.options.separator);
  Top best;
  for (const char separator : {'\t', ';', '|', ','}) {
    Top top = split_top(table, start, separator);
    if (top.width > 1 && top.agreeing > best.agreeing && !is_one_column(table, top)) {
      best = std::move(top);
    }
  }
  if (best.width > 1) return best;

  Top spaced = split_top(table, start, ' ');
  const bool is_table = spaced.width > 1 && spaced.agreeing > 0.6 &&
                        spaced.records.front().size() >= std::max<Index>(2, spaced.width - 1) &&
                        unit_of(text_of(table, spaced.records.back())).empty();
  if (is_table) return spaced;
  // One column. Commas split it only where they cannot be decimal marks, to expose ragged rows.
  Top commas = split_top(table, start, ',');
  return commas.width == 1 && (commas.records.front().size() > 1 || !is_one_column(table, commas))
             ? commas
             : split_top(table, start, ';');
}

// Tells names from data by what stands in the columns that hold numbers further down.
class Evidence {
 public:
  Evidence(const Top& top, std::span<const std::string> missing) : top_(top), missing_(missing) {
    std::vector<int> balance(top.width);
    for (const Record& record : std::span(top.records).subspan(top.records.size() / 2)) {
      if (record.size() != top.width) continue;
      for (Index j = 0; j < top.width; ++j) {
        const Cell cell = at(record, j);
        balance[j] += cell.is_number() ? 1 : cell.kind == CellKind::word ? -1 : 0;
      }
    }
    for (Index j = 0; j < top.width; ++j) {
      if (balance[j] > 0) numeric_.push_back(j);
    }
  }

  [[nodiscard]] Index numbers(const Record& record) const {
    return std::ranges::count_if(numeric_, [&](Index j) { return at(record, j).is_number(); });
  }

  [[nodiscard]] Index words(const Record& record) const {
    return std::ranges::count_if(numeric_,
                                 [&](Index j) { return at(record, j).kind == CellKind::word; });
  }

  /// The first record of numbers that no line of names follows closely; else the end.
  [[nodiscard]] Index first_data() const {
    const std::span records(top_.records);
    const auto is_names = [&](const Record& record) {
      return numbers(record) == 0 && words(record) >= 2;
    };
    for (Index i = 0; i < std::ssize(records); ++i) {
      const Record& record = records[i];
      if (record.size() != top_.width || numbers(record) <= words(record)) continue;
      // "Rows,344,,," in a preamble has a number too.
      const bool is_sparse = 2 * record.filled() <= top_.width || record.filled() <= 2;
      const auto next = records.subspan(i, std::min<Index>(8, std::ssize(records) - i));
      if (!is_sparse || std::ranges::none_of(next, is_names)) return i;
    }
    return std::ssize(records);
  }

  /// Names such as 0,1,2 or 2019,2020: evenly rising whole numbers not seen again in their columns.
  [[nodiscard]] bool counts_columns(const Record& record) const {
    std::vector<double> values;
    for (const Index j : numeric_) {
      const Cell cell = at(record, j);
      if (cell.kind == CellKind::missing && j == 0) continue;
      const auto repeats = [&](const Record& other) {
        return &other != &record && at(other, j).kind == cell.kind &&
               at(other, j).value == cell.value;
      };
      if (cell.kind != CellKind::plain || std::ranges::any_of(top_.records, repeats)) return false;
      values.push_back(cell.value);
    }
    if (values.size() < 2 || top_.records.size() < 10) return false;
    const double step = values[1] - values[0];
    const auto is_uneven = [&](double a, double b) { return b - a != step; };
    const bool is_telling =
        values.size() > 3 || (step == 1 && (values[0] <= 1 || values[0] > 1900));
    return step > 0 && is_telling && std::ranges::adjacent_find(values, is_uneven) == values.end();
  }

 private:
  [[nodiscard]] Cell at(const Record& record, Index j) const {
    return j < record.size() ? glance_at(record.fields[j].trimmed(), missing_) : Cell{};
  }

  const Top& top_;
  std::span<const std::string> missing_;
  std::vector<Index> numeric_;
};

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

// The record that names the columns, if any does.
std::optional<Index> find_header(const Top& top, const Evidence& evidence) {
  const std::vector<Record>& records = top.records;
  const Index data = evidence.first_data();
  if (data == std::ssize(records)) {
    const auto fits = [&](const Record& record) { return record.size() == top.width; };
    return std::ranges::find_if(records, fits) - records.begin();
  }
  // Of the lines above the data, the one with most names; on a tie, the first after the last gap.
  std::optional<Index> best;
  Index most = 0;
  for (Index i = 0; i < data; ++i) {
    const Record& record = records[i];
    const bool is_names = evidence.words(record) > 0 || evidence.numbers(record) == 0;
    const bool is_short = record.size() == top.width - 1 && i + 1 == data;
    const bool is_title = record.filled() == 1 && (top.width > 2 || record.size() < top.width) &&
                          !(is_short && rows_start_with_names(top, i));
    if (!is_names || is_title || record.filled() == 0) continue;
    // A row with a stray word has numbers too, and loses to a line without any.
    const Index names = distinct_names(record) - evidence.numbers(record);
    if (best && record.size() != top.width && records[*best].size() == top.width) continue;
    const bool fits_better = best && record.size() == top.width &&
                             records[*best].size() < top.width && evidence.numbers(record) == 0;
    if (!best || fits_better || names > most || (names == most && record.follows_gap)) {
      best = i;
      most = names;
    }
  }
  if (best && (evidence.words(records[*best]) > 0 || records[*best].size() != top.width)) {
    const Record& record = records[*best];
    const bool is_preamble = record.size() != top.width && records[data].follows_gap &&
                             std::abs(record.size() - top.width) > 1;
    if (!is_preamble) return best;
  }
  return evidence.counts_columns(records[data]) ? std::optional(data) : std::nullopt;
}

std::vector<std::string> fit_header(const TableBody& table, const Top& top, Index index) {
  const Record& record = top.records[index];
  std::vector<std::string> header;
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
  if (records.size() == 2 && records[1].size() == top.width + 1 && records[1].fields[0].quoted) {
    ++top.width;  // One row in R's layout cannot outvote its header.
  }
  const Evidence evidence(top, options.missing);

  // The table starts at its header, or else at the first line that could be a row.
  std::optional<Index> header = find_header(top, evidence);
  const auto is_row = [&](const Record& record) {
    if (evidence.numbers(record) > 0) return true;
    return record.size() == top.width && (record.filled() > 1 || evidence.words(record) == 0);
  };
  const auto first_row = std::ranges::find_if(records, is_row);
  Index first = header.value_or(first_row == records.end() ? 0 : first_row - records.begin());
  if (options.skip && first != 0) {
    first = 0;
    header = evidence.words(records[0]) > 0 ? std::optional<Index>(0) : std::nullopt;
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
    return layout;
  }

  layout.header = fit_header(table, top, first);
  layout.first_row = records[first].end;
  if (!options.header && evidence.numbers(records[first]) > 0) {
    layout.warnings.push_back(fmt::format(
        "Line {} was read as column names. If it is a row, pass --no-header.", line(first)));
  }
  if (first + 1 < std::ssize(records)) {
    const Record& below = records[first + 1];
    if (below.size() == top.width && evidence.numbers(below) == 0 && evidence.words(below) >= 2) {
      layout.first_row = below.end;
      layout.warnings.push_back(
          fmt::format("Skipped line {}, which has units or further names where numbers belong. "
                      "If it is a row, pass --missing with its words.",
                      line(first + 1)));
    }
  }
  return layout;
}

}  // namespace posterity
