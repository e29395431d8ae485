#include "table/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/memory.h"
#include "base/text.h"
#include "kernels/lines.h"
#include "table/footer.h"
#include "table/limits.h"

namespace posterity {
namespace {

struct RecordSize {
  Index fields = 0;
  std::size_t end = 0;
};

RecordSize measure_record(const TableBody& table, std::size_t start) {
  FieldReader reader(std::string_view(table.text).substr(start), table.separator);
  Index fields = 0;
  for (; !reader.done(); ++fields) reader.next();
  if (reader.malformed()) {
    throw InputError(
        fmt::format("{}: field {} opens a quote that does not close at the end of a field.\n"
                    "Close it, and write any quote inside it twice.",
                    table.place(start), fields));
  }
  const std::size_t end = reader.position() - table.text.data();
  check_record_size(table, start, end);
  return {fields, end};
}

[[noreturn]] void refuse_ragged(const TableBody& table, std::size_t start, Index fields) {
  const std::string_view rest = std::string_view(table.text).substr(start);
  throw InputError(fmt::format(
      "{}: expected {}, found {} in {}.\n{}{}", table.place(start),
      counted(table.columns(), "field"), fields, in_quotes(trim(rest.substr(0, rest.find('\n')))),
      fields > table.columns()
          ? "Put quotes around a cell that holds the separator, or pass --separator."
          : "Give the row a cell for every column, or remove the line if it is not a row.",
      footer_advice(table, start)));
}

}  // namespace

void check_record_size(const TableBody& table, std::size_t start, std::size_t end) {
  constexpr std::size_t line_end = 2;  // CR and LF.
  if (end - start > max_row_bytes + line_end) refuse_long_row(table.place(start));
}

void index_rows(TableBody& table, std::size_t start, Index lines) {
  const std::string_view text = table.text;
  if (start >= text.size()) return;
  reserve_large(table.row_starts, std::min(lines, std::ssize(text) / table.columns()));
  // With one column a blank line has the right count, and between spaces the count says nothing.
  const bool counts_separators = table.columns() > 1 && table.separator != ' ';
  Index blank_lines = 0;
  Index blank_lines_inside = 0;
  while (start < text.size()) {
    const RecordSize record = measure_record(table, start);
    const bool fits = record.fields == table.columns();
    if ((!fits || record.fields == 1) && trim(text.substr(start, record.end - start - 1)).empty()) {
      ++blank_lines;
    } else if (fits) {
      table.row_starts.push_back(start);
      blank_lines_inside = blank_lines;
    } else {
      refuse_ragged(table, start, record.fields);
    }
    start = counts_separators ? index_plain_lines(text, record.end, table.separator,
                                                  table.columns() - 1, table.row_starts)
                              : record.end;
  }
  if (table.rows() * table.columns() > max_table_cells) {
    refuse_more_than(counted(max_table_cells, "cell"), table.source);
  }
  if (table.columns() == 1 && blank_lines_inside > 0) {
    table.warnings.push_back(fmt::format("Skipped {}. To keep a row that has no value, write NA.",
                                         counted(blank_lines_inside, "blank line")));
  }
}

}  // namespace posterity
