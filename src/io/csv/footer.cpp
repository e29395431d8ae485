#include "io/csv/footer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "io/csv/summaries.h"
#include "io/text/cells.h"
#include "table/names.h"

namespace posterity {
namespace {

constexpr Index longest_advised_footer = 20;
constexpr Index longest_footer = 200;

enum class LineKind : std::uint8_t { empty, footer, row };

// The start of the line that ends just before `end`, which is above 0.
std::size_t line_before(std::string_view text, std::size_t end) {
  return text.substr(0, end - 1).rfind('\n') + 1;
}

std::vector<std::string_view> filled_cells(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  for (FieldReader reader(line, separator); !reader.done();) {
    if (const Field field = reader.next(); !field.trimmed().empty())
      cells.push_back(field.trimmed());
  }
  return cells;
}

// `above` is the text of the rows before `line`.
LineKind kind_of(std::string_view line, std::string_view above, const TextTable& table) {
  const char separator = table.separator;
  // An odd quote ends a cell that started on an earlier line.
  if (std::ranges::count(line, '"') % 2 == 1) return LineKind::row;
  const std::vector<std::string_view> cells = filled_cells(line, separator);
  if (cells.empty()) return LineKind::empty;
  const std::string_view label = cells.front();
  if (above.empty() || glance_at(label, {}).kind != CellKind::word) return LineKind::row;

  const std::vector<std::string> words = words_of(label);
  const bool has_numbers = std::ranges::any_of(
      cells, [](std::string_view cell) { return glance_at(cell, {}).is_number(); });
  Index fields = 0;
  for (FieldReader reader(line, separator); !reader.done(); reader.next()) ++fields;
  const bool fits = fields == table.columns();
  const bool has_colon = label.find(':') != label.npos && !(fits && has_numbers);
  const bool is_alone = cells.size() == 1;
  const bool is_note = !words.empty() && (has_colon || is_alone) &&
                       is_one_of(words[0], "source sources note notes quelle copyright ©");
  const bool follows_gap =
      filled_cells(above.substr(line_before(above, above.size())), separator).empty();
  const bool is_remark = is_alone && label.find(' ') != label.npos &&
                         (follows_gap || label.starts_with('*') || label.starts_with('#'));
  // A line of totals that could be a row is judged by its numbers, once the rows are known.
  const bool is_total = (!fits || follows_gap) && !summary_word(label).empty();
  return is_note || is_remark || is_total ? LineKind::footer : LineKind::row;
}

}  // namespace

Index lines_from(std::string_view text, std::size_t start) {
  return std::ranges::count(text.substr(start, text.find_last_not_of(" \r\n") + 1 - start), '\n') +
         1;
}

void drop_last_lines(std::string& text, Index count) {
  if (count == 0) return;
  std::size_t end = text.find('\n', text.find_last_not_of(" \r\n") + 1) + 1;
  for (; count > 0 && end > 0; --count) end = line_before(text, end);
  text.resize(end);
}

void drop_notes(TextTable& table, std::size_t first_row) {
  const std::string_view text = table.text;
  std::size_t footer = text.size();
  Index filled_lines = 0;
  for (std::size_t end = text.size(); end > first_row;) {
    const std::size_t start = std::max(first_row, line_before(text, end));
    const LineKind kind =
        kind_of(text.substr(start, end - start), text.substr(first_row, start - first_row), table);
    if (kind == LineKind::row) break;
    if (kind == LineKind::footer && ++filled_lines > longest_footer) return;
    // Lines of bare separators are rows, unless they set a footer apart.
    if (kind == LineKind::footer || footer < text.size()) footer = start;
    end = start;
  }
  if (footer == text.size()) return;
  const Index lines = lines_from(text, footer);
  table.warnings.push_back(
      Diagnostic("skipped_footer", fmt::format("Skipped {} of totals or notes, from line {} on.",
                                               counted(lines, "line"), table.line_at(footer)))
          .advise("To read them as rows, pass {}.", {{"skip_footer", "0"}}));
  table.text.resize(footer);
  table.lines_dropped = lines;
}

void advise_on_footer(const TextTable& table, std::size_t offset, Diagnostic& fault) {
  const Index lines = lines_from(table.text, offset);
  if (table.has_more || lines > longest_advised_footer || lines >= table.line_at(offset)) return;
  fault.advice.push_back({"If the table ends above this line, pass {}.",
                          {{"skip_footer", std::to_string(lines + table.lines_dropped)}}});
}

}  // namespace posterity
