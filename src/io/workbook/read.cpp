#include "io/workbook/read.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "io/column_builder.h"
#include "io/csv/read.h"
#include "io/text/cells.h"
#include "io/workbook/workbook.h"
#include "io/zip/unpacked_size.h"
#include "table/limits.h"
#include "table/stated.h"

namespace posterity {
namespace {

using Kind = SheetCell::Kind;
using Strings = std::vector<std::string>;

/// The header is looked for in so many lines.
constexpr Index top_rows = 200;

/// Notes are one column of text, and a title page has hardly a row with two cells.
bool holds_table(const Sheet& sheet) {
  return std::ranges::count_if(sheet.rows, [](const SheetRow& row) {
           return row.cells.size() > 1 || row.cells.front().kind != Kind::text;
         }) > 1;
}

const Workbook::SheetEntry& choose_sheet(Workbook& book, const std::optional<std::string>& wanted) {
  Strings names;
  std::vector<const Workbook::SheetEntry*> found;
  for (const Workbook::SheetEntry& sheet : book.sheets()) {
    names.push_back(sheet.name);
    // No two sheets differ only in case.
    if (wanted ? std::ranges::equal(sheet.name, *wanted, {}, to_lower, to_lower)
               : !sheet.is_hidden) {
      found.push_back(&sheet);
    }
  }
  if (wanted && found.empty()) {
    throw InputError({"no_such_sheet", fmt::format("there is no sheet {}. The sheets are {}.",
                                                   in_quotes(*wanted), in_quotes(names))});
  }
  if (found.empty()) throw InputError("it shows no sheet with cells");
  if (wanted || found.size() == 1) return *found.front();

  const Workbook::SheetEntry& first = *found.front();
  std::erase_if(found,
                [&](const auto* sheet) { return !holds_table(book.read(*sheet, top_rows)); });
  if (found.size() < 2) return found.empty() ? first : *found.front();
  names.clear();
  for (const auto* sheet : found) names.push_back(sheet->name);
  throw InputError(
      Diagnostic("several_sheets", fmt::format("the sheets {} all hold tables.", in_quotes(names)))
          .advise("Choose one, as with {}.", {{"sheet", names.front()}}));
}

std::string text_of_cell(const SheetCell& cell, const Strings& strings) {
  switch (cell.kind) {
    case Kind::number:
      return fmt::format("{}", cell.value);
    case Kind::time:
      return time_text(cell.value);
    case Kind::clock:
      return spelled_clock(cell.value);
    case Kind::boolean:
      return cell.value != 0 ? "true" : "false";
    case Kind::text:
      return strings[static_cast<std::size_t>(cell.value)];
    default:
      return "#N/A";
  }
}

/// Where the table lies in a sheet.
struct SheetLayout {
  std::vector<std::int32_t> columns;  ///< Those of the sheet that hold anything.
  std::vector<SheetRow*> rows;        ///< Those below the header that are no notes or summaries.
  Strings header;
  Diagnostics warnings;
  bool writes_na = false;
};

std::vector<std::int32_t> used_columns(const Sheet& sheet) {
  std::vector<bool> is_used(max_sheet_columns);
  for (const SheetRow& row : sheet.rows) {
    for (const SheetCell& cell : row.cells) is_used[cell.column] = true;
  }
  std::vector<std::int32_t> columns;
  for (std::int32_t j = 0; j < max_sheet_columns; ++j) {
    if (is_used[j]) columns.push_back(j);
  }
  return columns;
}

/// A workbook stores no empty cell, and each text only once, so the size of its parts bounds
/// neither time nor memory. The table gets the room that it would have in a gzip file, at a byte
/// for each cell and each text as often as it is used.
void check_spread_size(const Sheet& sheet, const Strings& strings, std::size_t file_bytes,
                       const std::string& source) {
  const std::size_t columns = used_columns(sheet).size();
  check_table_size(std::ssize(sheet.rows), static_cast<Index>(columns), source);
  const std::size_t most = most_unpacked(file_bytes, max_table_bytes);
  std::size_t bytes = 0;
  for (const SheetRow& row : sheet.rows) {
    bytes += columns;
    for (const SheetCell& cell : row.cells) {
      if (cell.kind == Kind::text) bytes += strings[static_cast<std::size_t>(cell.value)].size();
    }
    if (bytes <= most) continue;
    throw InputError(
        Diagnostic("past_limit", fmt::format("as text its sheet would take more than {} MiB, which "
                                             "is the most for a workbook of its size.",
                                             most / mebibyte))
            .advise("Save the sheet as CSV."));
  }
}

/// One field of a line. Cells may share one long text, so no more of it is taken than the layout
/// needs.
void append_for_layout(const SheetCell& cell, const Strings& strings, Index most_bytes,
                       std::string& line) {
  if (cell.kind != Kind::text) {
    line += text_of_cell(cell, strings);
    return;
  }
  line += '"';
  for (const char c : strings[static_cast<std::size_t>(cell.value)]) {
    if (--most_bytes < 0 && (c & 0xC0) != 0x80) break;
    line.append(c == '"' ? 2 : 1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
  }
  line += '"';
}

/// Shows the sheet to the reader of delimited text, with a line for each row.
SheetLayout find_sheet_layout(Sheet& sheet, const Strings& strings, const std::string& source,
                              ReadOptions options) {
  SheetLayout layout{used_columns(sheet)};
  std::string text;
  std::vector<std::size_t> starts;
  Index lines = 0;
  for (const SheetRow& row : sheet.rows) {
    text.append(row.number - 1 - lines, '\n');
    lines = row.number;
    starts.push_back(text.size());
    auto cell = row.cells.begin();
    for (const std::int32_t j : layout.columns) {
      if (cell != row.cells.end() && cell->column == j) {
        append_for_layout(*cell++, strings, std::ssize(starts) <= top_rows ? 1000 : 60, text);
      }
      text += '\t';
    }
    text.back() = '\n';
  }
  options.separator = '\t';
  const std::shared_ptr<TextTable> grid = find_grid(std::move(text), lines + 1, source, options);
  for (const std::size_t start : grid->row_starts) {
    layout.rows.push_back(
        &sheet.rows[std::ranges::upper_bound(starts, start) - starts.begin() - 1]);
  }
  layout.header = std::move(grid->header);
  layout.writes_na = grid->writes_na;
  layout.warnings = std::move(grid->warnings);
  return layout;
}

std::vector<SheetCell>::iterator place_in(SheetRow& row, std::int32_t column) {
  return std::ranges::lower_bound(row.cells, column, {}, &SheetCell::column);
}

const SheetCell* cell_in(SheetRow& row, std::int32_t column) {
  const auto place = place_in(row, column);
  return place != row.cells.end() && place->column == column ? &*place : nullptr;
}

/// A cell that is merged down over several rows shows its value for all of them.
void fill_merged_rows(std::span<const MergedRows> merged, std::span<SheetRow* const> rows) {
  for (const auto& [column, first, last] : merged) {
    auto row = std::ranges::lower_bound(rows, first, {}, &SheetRow::number);
    const SheetCell* top =
        row != rows.end() && (*row)->number == first ? cell_in(**row, column) : nullptr;
    if (top == nullptr) continue;
    for (++row; row != rows.end() && (*row)->number <= last && cell_in(**row, column) == nullptr;
         ++row) {
      (*row)->cells.insert(place_in(**row, column), *top);
    }
  }
}

/// `cells` has a null pointer for each empty one.
Column column_of_cells(std::span<const SheetCell* const> cells, std::string name,
                       const Strings& strings, const ReadOptions& options) {
  // A column of numbers or dates stays one if its only texts are such as "n.a.".
  bool has_words = false;
  bool has_values = false;
  for (const SheetCell* cell : cells) {
    if (cell == nullptr) continue;
    has_values = has_values || cell->kind == Kind::number || cell->kind == Kind::time ||
                 cell->kind == Kind::boolean;
    has_words =
        has_words ||
        (cell->kind == Kind::text &&
         glance_at(trim(strings[static_cast<std::size_t>(cell->value)]), options.missing).kind !=
             CellKind::missing);
  }
  ColumnBuilder column;
  for (const SheetCell* cell : cells) {
    const Kind kind = cell != nullptr ? cell->kind : Kind::error;
    if (kind == Kind::error || kind == Kind::unstored ||
        (kind == Kind::text && has_values && !has_words)) {
      column.add_gap();
    } else if (kind == Kind::number && has_words) {
      // Beside "1,5", the number 1.234 must not pass for thousands.
      const std::string text = text_of_cell(*cell, strings);
      column.add_text(read_cell(text).kind == CellKind::unsure_point ? text + '0' : text);
    } else if (kind == Kind::number) {
      column.add_number(cell->value);
    } else if (kind == Kind::time) {
      column.add_time(cell->value);
    } else if (kind == Kind::boolean) {
      column.add_boolean(cell->value != 0);
    } else {
      column.add_text(text_of_cell(*cell, strings));
    }
  }
  return std::move(column).finish(std::move(name));
}

std::shared_ptr<const TableBody> table_in_sheet(Sheet sheet, const Strings& strings,
                                                const std::string& source,
                                                const ReadOptions& options) {
  if (sheet.rows.empty()) throw InputError(Diagnostic("no_rows", "its sheet is empty."));
  SheetLayout layout = find_sheet_layout(sheet, strings, source, options);
  fill_merged_rows(sheet.merged, layout.rows);
  std::vector<Column> columns;
  std::vector<const SheetCell*> cells(layout.rows.size());
  for (std::size_t k = 0; k < layout.columns.size(); ++k) {
    std::ranges::transform(layout.rows, cells.begin(),
                           [&](SheetRow* row) { return cell_in(*row, layout.columns[k]); });
    const std::string name = layout.header.empty() ? "" : layout.header.at(k);
    // A title or a note may stand beside the table.
    if (name.empty() && std::ranges::count(cells, nullptr) == std::ssize(cells)) continue;
    columns.push_back(column_of_cells(cells, name, strings, options));
    const auto is_unstored = [](const SheetCell* cell) {
      return cell != nullptr && cell->kind == Kind::unstored;
    };
    if (const Index count = std::ranges::count_if(cells, is_unstored); count > 0) {
      layout.warnings.push_back(
          Diagnostic(
              "unstored_formula",
              fmt::format("Took {} without a stored value as missing.", counted(count, "formula")),
              {.column = name})
              .advise("Open the file in a spreadsheet and save it, which computes them."));
    }
  }
  auto table = std::make_shared<StatedTable>(std::move(columns), source, options);
  if (layout.header.empty()) table->header.clear();
  table->warnings = std::move(layout.warnings);
  table->writes_na = layout.writes_na;
  for (const SheetRow* row : layout.rows) table->row_numbers.push_back(row->number);
  return table;
}

}  // namespace

std::shared_ptr<const TableBody> read_workbook(std::string_view file, const std::string& source,
                                               const ReadOptions& options) {
  try {
    if (!file.starts_with("PK"))
      throw InputError("it has a password, an older format, or is no workbook");
    Workbook book(file);
    Sheet sheet = book.read(choose_sheet(book, options.sheet));
    check_spread_size(sheet, book.strings(), file.size(), source);
    return table_in_sheet(std::move(sheet), book.strings(), source, options);
  } catch (const InputError& error) {
    Diagnostic fault = error.diagnostic();
    if (fault.advice.empty() && !fault.message.ends_with('.')) {  // A bare cause.
      fault = {"damaged_file", fmt::format("cannot read it as a workbook: {}.", fault.message)};
    }
    if (!fault.message.starts_with(source)) fault.place.source = source;
    throw InputError(std::move(fault));
  }
}

}  // namespace posterity
