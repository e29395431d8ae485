#include "table/footer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "table/cells.h"
#include "table/names.h"

namespace posterity {
namespace {

constexpr Index longest_advised_footer = 20;
// Each line of totals costs a search through the table, and so many are no footer anyway.
constexpr Index longest_footer = 200;
constexpr std::size_t longest_label = 100;
constexpr std::string_view summaries =
    "total totals subtotal sum average avg mean median min max minimum maximum sd std stdev "
    "deviation variance count gesamt summe mittelwert moyenne totale";

enum class LineKind : std::uint8_t { empty, footer, doubtful, row };

// The start of the line that ends just before `end`, which is above 0.
std::size_t line_before(std::string_view text, std::size_t end) {
  return text.substr(0, end - 1).rfind('\n') + 1;
}

// From the line at `start` to the last that is not blank.
Index lines_from(std::string_view text, std::size_t start) {
  return std::ranges::count(text.substr(start, text.find_last_not_of(" \r\n") + 1 - start), '\n') +
         1;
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
LineKind kind_of(std::string_view line, std::string_view above, char separator) {
  // An odd quote ends a cell that started on an earlier line.
  if (std::ranges::count(line, '"') % 2 == 1) return LineKind::row;
  const std::vector<std::string_view> cells = filled_cells(line, separator);
  if (cells.empty()) return LineKind::empty;
  const std::string_view label = cells.front();
  if (above.empty() || glance_at(label, {}).kind != CellKind::word) return LineKind::row;

  std::vector<std::string> words = words_of(label);
  const bool has_colon = label.find(':') != label.npos;
  const bool is_alone = cells.size() == 1;
  const bool is_note = !words.empty() && (has_colon || is_alone) &&
                       is_one_of(words[0], "source sources note notes quelle copyright ©");
  const bool follows_gap =
      filled_cells(above.substr(line_before(above, above.size())), separator).empty();
  const bool is_remark = is_alone && label.find(' ') != label.npos &&
                         (follows_gap || label.starts_with('*') || label.starts_with('#'));
  if (is_note || is_remark) return LineKind::footer;

  if (!names_summary(label)) return LineKind::row;
  std::erase_if(words, [](const std::string& word) {
    return is_one_of(word, "grand overall all standard dev");
  });
  // "Average" may be a grade that other rows have too, and "Total Energies" is a company.
  return has_only(words, summaries) && above.find(label) == above.npos ? LineKind::footer
                                                                       : LineKind::doubtful;
}

}  // namespace

bool names_summary(std::string_view label) {
  if (label.size() > longest_label) return false;
  const std::vector<std::string> words = words_of(label);
  return words.size() <= 3 && has_one_of(words, summaries);
}

void drop_last_lines(std::string& text, Index count) {
  if (count == 0) return;
  std::size_t end = text.find('\n', text.find_last_not_of(" \r\n") + 1) + 1;
  for (; count > 0 && end > 0; --count) end = line_before(text, end);
  text.resize(end);
}

void drop_footer(TableBody& table, std::size_t first_row) {
  const std::string_view text = table.text;
  std::size_t footer = text.size();
  Index filled_lines = 0;
  for (std::size_t end = text.size(); end > first_row;) {
    const std::size_t start = std::max(first_row, line_before(text, end));
    const LineKind kind = kind_of(text.substr(start, end - start),
                                  text.substr(first_row, start - first_row), table.separator);
    if (kind == LineKind::doubtful) {
      table.warnings.push_back(
          fmt::format("Line {} was read as a row. If it sums up the others, pass --skip-footer {}.",
                      table.line_at(start), lines_from(text, start)));
    }
    if (kind == LineKind::doubtful || kind == LineKind::row) break;
    if (kind == LineKind::footer && ++filled_lines > longest_footer) return;
    // Lines of bare separators are rows, unless they set a footer apart.
    if (kind == LineKind::footer || footer < text.size()) footer = start;
    end = start;
  }
  if (footer == text.size()) return;
  table.warnings.push_back(fmt::format(
      "Skipped {} of totals or notes, from line {} on. To read them as rows, pass --skip-footer 0.",
      counted(lines_from(text, footer), "line"), table.line_at(footer)));
  table.footer_lines = lines_from(text, footer);
  table.text.resize(footer);
}

std::string footer_advice(const TableBody& table, std::size_t offset) {
  const Index lines = lines_from(table.text, offset);
  if (lines > longest_advised_footer || lines >= table.line_at(offset)) return "";
  return fmt::format(" If the table ends above this line, pass --skip-footer {}.",
                     lines + table.options.skip_footer.value_or(table.footer_lines));
}

}  // namespace posterity
