#include "posterity/table.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <numeric>

#include "base/files.h"
#include "base/text.h"
#include "table/body.h"
#include "table/footer.h"
#include "table/layout.h"
#include "table/names.h"

namespace posterity {
namespace {

constexpr std::string_view encoding_advice =
    "Pass --encoding with the file's encoding, such as windows-1252 or UTF-16. "
    "A workbook or a compressed file must first be saved as CSV.";

std::string to_utf8(std::string bytes, const std::string& encoding, const std::string& source) {
  const bool is_ascii = std::accumulate(bytes.begin(), bytes.end(), std::uint8_t{0},
                                        std::bit_or<std::uint8_t>()) < 0x80;
  if (is_ascii && encoding == ReadOptions().encoding) return bytes;

  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw InputError(
        fmt::format("unknown encoding {}. `iconv -l` lists the names.", in_quotes(encoding)));
  }
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened,
                                                                                    iconv_close);
  std::string text;
  text.reserve(bytes.size() + 1);
  std::string buffer(1U << 16U, '\0');
  char* in = bytes.data();
  for (std::size_t in_left = bytes.size(); in_left > 0;) {
    char* out = buffer.data();
    std::size_t out_left = buffer.size();
    const bool failed =
        iconv(opened, &in, &in_left, &out, &out_left) == std::string::npos && errno != E2BIG;
    text.append(buffer.data(), out);
    if (failed) {
      throw InputError(fmt::format("{}, line {}: this is not {} text.\n{}", source,
                                   std::ranges::count(text, '\n') + 1, encoding, encoding_advice));
    }
  }
  return text;
}

// A carriage return before a line feed stays, and is trimmed with the last field.
void end_lines_with_line_feeds(std::string& text) {
  for (auto at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  if (!text.ends_with('\n')) text += '\n';
}

void check_options(const ReadOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    throw InputError("the decimal mark must be a point or a comma.");
  }
  if (const std::optional<char> mark = options.separator) {
    if (is_letter(*mark) || is_digit(*mark) ||
        std::string_view("\"\n\r.-+").find(*mark) != std::string_view::npos) {
      throw InputError(
          "the separator cannot be a letter, a quote, a line end or part of a number.");
    }
  }
  if (options.skip.value_or(0) < 0 || options.skip_footer.value_or(0) < 0) {
    throw InputError("the lines to skip cannot be fewer than 0.");
  }
}

struct RecordSize {
  Index fields = 0;
  std::size_t end = 0;
};

RecordSize measure_quoted_record(const TableBody& table, std::size_t start) {
  FieldReader reader(std::string_view(table.text).substr(start), table.separator);
  Index fields = 0;
  for (; !reader.done(); ++fields) reader.next();
  if (reader.malformed()) {
    throw InputError(
        fmt::format("{}: field {} opens a quote that does not close at the end of a field.\n"
                    "Close it, and write any quote inside it twice.",
                    table.place(start), fields));
  }
  return {fields, static_cast<std::size_t>(reader.position() - table.text.data())};
}

// Records where each row starts, and holds it to the table's width.
void index_rows(TableBody& table, std::size_t start) {
  const std::string_view text = table.text;
  std::size_t next_quote = text.find('"', start);
  Index blank_lines = 0;
  Index blank_lines_inside = 0;
  while (start < text.size()) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    RecordSize record{std::ranges::count(line, table.separator) + 1, start + line.size() + 1};
    if (next_quote < record.end || table.separator == ' ') {
      record = measure_quoted_record(table, start);
      if (next_quote < record.end) next_quote = text.find('"', record.end);
    }
    if ((record.fields != table.columns() || record.fields == 1) && trim(line).empty()) {
      ++blank_lines;
    } else if (record.fields != table.columns()) {
      throw InputError(fmt::format(
          "{}: expected {}, found {} in {}.\n{}{}", table.place(start),
          counted(table.columns(), "field"), record.fields, in_quotes(trim(line)),
          record.fields > table.columns()
              ? "Put quotes around a cell that holds the separator, or pass --separator."
              : "Give the row a cell for every column, or remove the line if it is not a row.",
          footer_advice(table, start)));
    } else if (table.rows() == Table::max_rows) {
      throw InputError(fmt::format("{} has more than {}, which is the most that can be read.",
                                   table.source, counted(Table::max_rows, "row")));
    } else {
      table.row_starts.push_back(start);
      blank_lines_inside = blank_lines;
    }
    start = record.end;
  }
  if (table.columns() == 1 && blank_lines_inside > 0) {
    table.warnings.push_back(fmt::format("Skipped {}. To keep a row that has no value, write NA.",
                                         counted(blank_lines_inside, "blank line")));
  }
}

}  // namespace

Field TableBody::field(Index i, Index column) const {
  FieldReader reader = row(i);
  for (Index j = 0; j < column; ++j) reader.next();
  return reader.next();
}

Index TableBody::line_at(std::size_t offset) const {
  return std::ranges::count(std::string_view(text).substr(0, offset), '\n') + 1;
}

std::string TableBody::place(std::size_t offset) const {
  return fmt::format("{}, line {}", source, line_at(offset));
}

std::string TableBody::place(Index i, Index column) const {
  return fmt::format("{}, column {}", place(row_starts[i]), in_quotes(names[column]));
}

Table Table::read(const std::filesystem::path& path, const ReadOptions& options) {
  return parse(read_file(path), input_name(path), options);
}

Table Table::parse(std::string bytes, std::string source, const ReadOptions& options) {
  check_options(options);
  auto table = std::make_shared<TableBody>(TableBody{std::move(source), options});
  table->text = to_utf8(std::move(bytes), options.encoding, table->source);
  if (std::string_view(table->text).substr(0, 2).find('\0') != std::string_view::npos) {
    throw InputError(fmt::format("{} starts with a NUL byte, so it is not {} text.\n{}",
                                 table->source, options.encoding, encoding_advice));
  }
  end_lines_with_line_feeds(table->text);
  drop_last_lines(table->text, options.skip_footer.value_or(0));

  Layout layout = find_layout(*table);
  table->separator = layout.separator;
  table->header = std::move(layout.header);
  table->warnings = std::move(layout.warnings);
  for (Index j = 0; j < layout.columns; ++j) {
    const bool is_named = !table->header.empty() && !table->header[j].empty();
    table->names.push_back(is_named ? table->header[j] : fmt::format("column{}", j + 1));
  }
  const std::vector<std::string> written = table->names;
  table->names = make_distinct(written);
  for (Index j = 0; j < layout.columns; ++j) {
    if (table->names[j] == written[j]) continue;
    table->warnings.push_back(fmt::format("Column {} repeats the name {}, and is called {}.", j + 1,
                                          in_quotes(written[j]), in_quotes(table->names[j])));
  }

  if (!options.skip_footer) drop_footer(*table, layout.first_row);
  index_rows(*table, layout.first_row);
  if (table->rows() == 0) {
    throw InputError(fmt::format("{} has no rows{}.", table->source,
                                 table->header.empty() ? "" : " below its header"));
  }
  return Table(std::move(table));
}

const std::string& Table::source() const { return body_->source; }
Index Table::rows() const { return body_->rows(); }
const std::vector<std::string>& Table::names() const { return body_->names; }

std::string Table::cell(Index row, Index column) const {
  if (row < 0 || row >= rows() || column < 0 || column >= body_->columns()) {
    throw InputError(fmt::format("there is no cell ({}, {}) in a table of {} by {}.", row, column,
                                 rows(), body_->columns()));
  }
  return body_->field(row, column).value();
}

}  // namespace posterity
