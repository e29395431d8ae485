// Writes a table again, with columns of results.
#include <algorithm>

#include "base/text.h"
#include "posterity/table.h"
#include "table/blocks.h"
#include "table/body.h"
#include "table/cells.h"
#include "table/names.h"

namespace posterity {
namespace {

// Nearly every line of a large table is only numbers, and can be copied without being split. The
// loop has no branch, so that it vectorises.
bool is_simple_line(std::string_view line, char separator) {
  unsigned char odd = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const char c = line[i];
    const bool is_sign = (c == '-') & (line[i - 1] == separator);
    odd |= static_cast<unsigned char>(!(is_digit(c) | (c == '.') | (c == separator) | is_sign));
  }
  return odd == 0 && !line.empty() && (is_digit(line[0]) || line[0] == '-');
}

bool is_simple_number(std::string_view text, char separator) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return std::ranges::all_of(
      text, [&](char c) { return is_digit(c) || c == '.' || (c == ',' && separator != ','); });
}

// A spreadsheet runs what starts with one of these signs, unless it is a number, a percentage or
// a price. To it, -inf is a name and -1A a slip in a formula.
bool is_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return false;
  if (text[first] == '=' || text[first] == '@') return true;
  if (text[first] != '+' && text[first] != '-') return false;
  text = trim(text);
  if (text.find_first_not_of('-') == text.npos || read_cell(text).is_number()) return false;
  return !is_one_of(unit_of(text), "% $ € £ ¥ ₹");
}

// Quotes cover every separator that a spreadsheet might split on, since a split could bare a
// formula.
void append_field(const Field& field, char separator, std::string& text) {
  if (!field.quoted && is_simple_number(field.text, separator)) {
    text += field.text;
    return;
  }
  const bool needs_quotes = field.quoted || field.text.find_first_of(",;\t\"\r\n") != text.npos ||
                            field.text.find(separator) != text.npos;
  if (needs_quotes) text += '"';
  if (is_formula(field.text)) text += '\'';
  for (const char c : field.text) {
    if (c == '"' && !field.quoted) text += '"';
    text += c;
  }
  if (needs_quotes) text += '"';
}

void append_probability(double probability, char decimal, std::string& text) {
  constexpr int million = 1'000'000;
  int rest = static_cast<int>(std::clamp(probability, 0.0, 1.0) * (2 * million) + 1) / 2;
  text += rest == million ? '1' : '0';
  rest %= million;
  if (rest > 0) text += decimal;
  for (; rest > 0; rest = rest * 10 % million) text += static_cast<char>('0' + rest * 10 / million);
}

std::string header_line(const TableBody& table, std::span<const AddedColumn> added,
                        char separator) {
  std::vector<std::string> names = table.names;
  for (const AddedColumn& column : added) names.push_back(column.name);
  names = make_distinct(std::move(names));
  std::ranges::copy(table.header, names.begin());

  std::string line(table.text.starts_with(byte_order_mark) ? byte_order_mark : "");
  for (const std::string& name : names) {
    append_field({name}, separator, line);
    line += separator;
  }
  line.back() = '\n';
  return line;
}

}  // namespace

void write_csv(const Table& table, std::span<const AddedColumn> added, char decimal,
               const TextSink& sink) {
  const TableBody& body = table.body();
  // One column shows no separator, and spaces cannot mark an empty cell.
  const bool keeps_separator = body.columns() > 1 && body.separator != ' ';
  const char separator = keeps_separator ? body.separator : decimal == ',' ? ';' : ',';
  const bool quotes_numbers = separator == decimal;
  sink(header_line(body, added, separator));

  const auto append_row = [&](Index i, std::string& text) {
    std::string_view line = std::string_view(body.text).substr(body.row_starts[i]);
    line = line.substr(0, line.find('\n'));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (keeps_separator && is_simple_line(line, separator)) {
      text.append(line) += separator;
    } else {
      for (FieldReader reader = body.row(i); !reader.done(); text += separator) {
        const char* start = reader.position();
        Field field = reader.next();
        if (!field.quoted && body.separator != ' ') {
          field.text = {start, reader.position() - 1};  // With its padding.
          if (field.text.ends_with('\r')) field.text.remove_suffix(1);
        }
        append_field(field, separator, text);
      }
    }
    for (const AddedColumn& column : added) {
      const double value = column.value(i);
      if (!std::isnan(value) && !column.levels.empty()) {
        append_field({column.levels[static_cast<Index>(value)]}, separator, text);
      } else if (!std::isnan(value)) {
        const bool quoted = quotes_numbers && value != std::trunc(value);
        if (quoted) text += '"';
        if (column.is_probability) {
          append_probability(value, decimal, text);
        } else {
          append_number(value, text, decimal);
        }
        if (quoted) text += '"';
      }
      text += separator;
    }
    text.back() = '\n';
  };
  write_rows(body.rows(), body.columns() + std::ssize(added), thread_count(body.options.threads),
             sink, append_row);
}

}  // namespace posterity
