// Reads whole columns as numbers, in parallel.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "table/body.h"
#include "table/cells.h"

namespace posterity {

/// What a pass over one column met.
struct Tally {
  std::array<Index, num_cell_kinds> counts{};
  std::array<Index, num_cell_kinds> first_rows{};
  double low = INFINITY;
  double high = -INFINITY;
  bool whole = true;

  void add(const Cell& cell, Index row) {
    const int kind = static_cast<int>(cell.kind);
    if (counts[kind]++ == 0) first_rows[kind] = row;
    if (!cell.is_number()) return;
    low = std::min(low, cell.value);
    high = std::max(high, cell.value);
    whole = whole && cell.value == std::trunc(cell.value);
  }
  void add(const Tally& later);
  [[nodiscard]] Index count(CellKind kind) const { return counts[static_cast<int>(kind)]; }
  [[nodiscard]] Index first_row(CellKind kind) const { return first_rows[static_cast<int>(kind)]; }
  [[nodiscard]] Index numbers() const;
  /// Whether the words, if any, are few enough to be slips in a column of numbers.
  [[nodiscard]] bool is_numeric() const { return numbers() >= 4 * count(CellKind::word); }
};

/// Whether a fit could do without a column, as it cannot without its target.
enum class Need : std::uint8_t { optional, essential };

struct ScannedColumn : NumberColumn {
  Index position = 0;  ///< In the table.
  Tally tally = {};
  Need need = Need::optional;

  /// Whether `low`, `high` and `decimal` are those of a fit.
  [[nodiscard]] bool is_from_fit() const { return low <= high; }
};

/// Rows by `columns`, with NaN for whatever is no number. Fills in each column's tally.
[[nodiscard]] Matrix scan_numbers(const TableBody& table, std::span<ScannedColumn> columns);

/// Throws InputError at the column's first word or infinite value.
void require_numbers(const TableBody& table, const ScannedColumn& column);

/// The column's first cell of this kind, in quotes, and where it stands.
[[nodiscard]] std::string first_cell(const TableBody& table, const ScannedColumn& column,
                                     CellKind kind);
[[nodiscard]] std::string first_place(const TableBody& table, const ScannedColumn& column,
                                      CellKind kind);

}  // namespace posterity
