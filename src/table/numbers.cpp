#include "table/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "base/text.h"
#include "table/footer.h"
#include "table/plain_number.h"

namespace posterity {
namespace {

// What may be done about the cell `text`, which is no number, in `row`.
std::string advice_on(const TableBody& table, const ScannedColumn& column, Index row,
                      std::string_view text) {
  std::string advice =
      glance_at(text, {}).is_number()
          ? "Write the whole column in one unit."
          : fmt::format("If this marks a missing value, pass --missing {}.", in_quotes(text));
  if (column.need == Need::optional) {
    advice +=
        fmt::format(" To leave the column out of a fit, pass --ignore {}.", in_quotes(column.name));
  }
  if (row > 0) return advice + footer_advice(table, table.row_starts[row]);
  const Index line = table.line_at(table.row_starts[0]);
  return advice + fmt::format(" If the line names the columns, pass --skip {} --header.", line - 1);
}

// What to do with one of the table's columns, up to the last that is wanted.
struct Slot {
  Index j = 0;
  const ScannedColumn* column = nullptr;  ///< Null to skip it.
  bool may_be_plain = false;
  bool has_codes = false;
};

bool is_code(const TableBody& table, const ScannedColumn& column, std::string_view text,
             double value) {
  return std::ranges::count(table.options.missing, text) > 0 ||
         std::ranges::count(column.missing_codes, value) > 0;
}

void scan_row(const TableBody& table, Index i, std::span<const Slot> slots,
              std::span<double> values, std::span<Tally> tallies) {
  const char* at = table.text.data() + table.row_starts[i];
  const char* end = table.text.data() + table.text.size();
  const char separator = table.separator;
  const bool has_room =
      i + 1 < table.rows() && table.row_starts[i + 1] + plain_number_overrun <= table.text.size();
  for (const Slot& slot : slots) {
    auto [cell, stop] =
        slot.may_be_plain && has_room ? read_plain_number(at, slot.column->decimal) : PlainNumber{};
    std::string_view text;
    // A carriage return stands only before a line feed.
    if (stop != nullptr && (*stop == separator || *stop == '\n' || *stop == '\r')) {
      text = {at, stop};
      at = stop + 1;
    } else {
      FieldReader reader({at, end}, separator);
      text = reader.next().trimmed();
      at = reader.position();
      if (slot.column == nullptr) continue;
      cell = read_cell(text, slot.column->decimal, slot.column->unit);
    }
    if (slot.has_codes && is_code(table, *slot.column, text, cell.value)) cell = {};
    values[slot.j] = cell.value;
    tallies[slot.j].add(cell, i);
  }
}

}  // namespace

void Tally::add(const Tally& later) {
  for (int kind = 0; kind < num_cell_kinds; ++kind) {
    if (counts[kind] == 0) first_rows[kind] = later.first_rows[kind];
    counts[kind] += later.counts[kind];
  }
  low = std::min(low, later.low);
  high = std::max(high, later.high);
  whole = whole && later.whole;
}

Index Tally::numbers() const {
  return std::reduce(counts.begin() + static_cast<int>(CellKind::plain), counts.end());
}

Matrix scan_numbers(const TableBody& table, std::span<ScannedColumn> columns) {
  const Index width = std::ssize(columns);
  std::vector<Slot> slots;
  for (Index j = 0; j < width; ++j) {
    const ScannedColumn& column = columns[j];
    slots.resize(std::max(std::ssize(slots), column.position + 1));
    slots[column.position] = {
        .j = j,
        .column = &column,
        .may_be_plain = column.unit.empty() && column.decimal != table.separator,
        .has_codes = !column.missing_codes.empty() || !table.options.missing.empty()};
  }
  Matrix values(table.rows(), width);
  const Index block_rows = std::max<Index>(1000, cells_per_block / table.columns());
  std::vector<std::vector<Tally>> tallies((table.rows() + block_rows - 1) / block_rows);
  const Context context(table.options.threads);
  parallel_for(std::ssize(tallies), [&](Index block) {
    std::vector<Tally> tally(width);
    for (Index i = block * block_rows; i < std::min(table.rows(), (block + 1) * block_rows); ++i) {
      scan_row(table, i, slots, values.row(i), tally);
    }
    tallies[block] = std::move(tally);
  });
  for (Index j = 0; j < width; ++j) {
    columns[j].tally = {};
    for (const std::vector<Tally>& block : tallies) columns[j].tally.add(block[j]);
  }
  return values;
}

std::string first_cell(const TableBody& table, const ScannedColumn& column, CellKind kind) {
  return in_quotes(table.field(column.tally.first_row(kind), column.position).value());
}

std::string first_place(const TableBody& table, const ScannedColumn& column, CellKind kind) {
  return table.place(column.tally.first_row(kind), column.position);
}

void require_numbers(const TableBody& table, const ScannedColumn& column) {
  for (const CellKind kind : {CellKind::word, CellKind::infinite}) {
    if (column.tally.count(kind) == 0) continue;
    const Index row = column.tally.first_row(kind);
    const std::string text = table.field(row, column.position).value();
    throw InputError(fmt::format("{}: expected a {}number{}, found {}.\n{}",
                                 first_place(table, column, kind),
                                 kind == CellKind::word ? "" : "finite ",
                                 column.unit.empty() ? "" : " in " + in_quotes(column.unit),
                                 in_quotes(text), advice_on(table, column, row, text)));
  }
}

}  // namespace posterity
