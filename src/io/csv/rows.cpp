#include "io/csv/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/memory.h"
#include "base/text.h"
#include "io/csv/footer.h"
#include "io/text/cells.h"
#include "kernels/lines.h"
#include "table/limits.h"

namespace posterity {
namespace {

struct RecordSize {
  Index fields = 0;
  std::size_t end = 0;
};

// Ditto or inch marks at the start of two cells would make one cell of all the rows between them.
// That shows where each of its lines splits as a row does, with numbers in the same places.
void check_lone_quotes(const TextTable& table, std::size_t start, std::size_t end) {
  const std::string_view record = std::string_view(table.text).substr(start, end - start);
  if (record.find('\n') + 1 == record.size() || table.columns() == 1) return;
  std::vector<Index> numbers(table.columns());
  Index lines = 0;
  for (std::size_t at = 0; at < record.size(); at = record.find('\n', at) + 1) {
    std::string line(record.substr(at, record.find('\n', at) + 1 - at));
    if (line.find_first_not_of(" \r\n") == line.npos) continue;
    std::ranges::replace(line, '"', '\'');
    Index fields = 0;
    for (FieldReader reader(line, table.separator); !reader.done(); ++fields) {
      if (fields == table.columns()) return;
      numbers[fields] += read_cell(reader.next().text).is_number() ? 1 : 0;
    }
    if (fields < table.columns()) return;
    ++lines;
  }
  if (lines < 3 && std::ranges::max(numbers) < 2) return;
  // Whoever names the separator vouches for the quotes, unless one is all that its cell holds.
  const bool is_ditto =
      std::ranges::any_of(std::array{'\n', '\r', table.separator}, [&](char next) {
        return record.find(std::string{table.separator, '"', next}) != record.npos;
      });
  if (table.options.separator && !is_ditto) return;
  Diagnostic lone("lone_quotes",
                  fmt::format("a quote here and another on line {} enclose what look like rows.\n",
                              table.line_at(end - 1)),
                  table.place(start));
  lone.advice.push_back(
      {"If they belong to their cells, remove them, or put those cells in quotes and write each "
       "twice.",
       {}});
  if (!is_ditto) lone.advice.push_back({"If all this is one cell, pass {}.", {{"separator"}}});
  throw InputError(std::move(lone));
}

RecordSize measure_record(const TextTable& table, std::size_t start) {
  FieldReader reader(std::string_view(table.text).substr(start), table.separator);
  Index fields = 0;
  for (; !reader.done(); ++fields) reader.next();
  if (reader.malformed()) {
    throw InputError({"open_quote",
                      fmt::format("field {} opens a quote that does not close at the end of a "
                                  "field.\nClose it, and write any quote inside it twice.",
                                  fields),
                      table.place(start)});
  }
  const std::size_t end = reader.position() - table.text.data();
  check_record_size(table, start, end);
  check_lone_quotes(table, start, end);
  return {fields, end};
}

[[noreturn]] void refuse_ragged(const TextTable& table, std::size_t start, Index fields) {
  const std::string_view rest = std::string_view(table.text).substr(start);
  Diagnostic ragged("ragged_row",
                    fmt::format("expected {}, found {} in {}.\n", counted(table.columns(), "field"),
                                fields, in_quotes(trim(rest.substr(0, rest.find('\n'))))),
                    table.place(start));
  ragged.advice.push_back(
      fields > table.columns()
          ? Advice{"Put quotes around a cell that holds the separator, or pass {}.",
                   {{"separator"}}}
          : Advice{"Give the row a cell for every column, or remove the line if it is not a row.",
                   {}});
  advise_on_footer(table, start, ragged);
  throw InputError(std::move(ragged));
}

}  // namespace

void check_record_size(const TextTable& table, std::size_t start, std::size_t end) {
  constexpr std::size_t line_end = 2;  // CR and LF.
  if (end - start > max_row_bytes + line_end) refuse_long_row(table.place(start));
}

void index_rows(TextTable& table, std::size_t start, Index lines) {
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
  if (table.columns() == 1 && blank_lines_inside > 0) {
    table.warnings.emplace_back(
        "skipped_blank_lines", fmt::format("Skipped {}. To keep a row that has no value, write NA.",
                                           counted(blank_lines_inside, "blank line")));
  }
}

}  // namespace posterity
