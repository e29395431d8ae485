// Gives columns their types. Text is the only thing that is guessed at: a column that its source
// calls numbers, a category or times stays that.
#pragma once

#include <optional>
#include <vector>

#include "io/text/levels.h"

namespace posterity {

struct TypedColumn : StoredColumn {
  Index position = 0;        ///< In the table.
  NumberColumn format = {};  ///< For numbers. It has a range only if it comes from a fit.
  char fitted_decimal = '.';
  std::optional<bool> day_first = std::nullopt;  ///< For times, if any cell needed an order.
  std::vector<double> offsets = {};  ///< For times: those from UTC that cells state, rising.
  std::string zone = {};             ///< For times whose source names a place.
  ValueRange extent = {};            ///< Of the numbers.
  /// Why it cannot be used as it is. That matters only once the column is wanted.
  std::optional<Diagnostic> fault = std::nullopt;
  /// For numbers: why they are rather the levels of a category.
  std::optional<Diagnostic> as_levels = std::nullopt;
  /// For text: that it may be numbers with many gaps, which matters even if it is left out.
  std::optional<Diagnostic> mixture = std::nullopt;
  Diagnostics warnings = {};  ///< For when it is used.
};

/// Works out what each column holds. Text that is not numbers has its spellings merged, or is cut
/// if it has far more than `max_levels`. Guesses that several columns share go to `warnings`.
[[nodiscard]] std::vector<TypedColumn> guess_types(const TableBody& table, Positions positions,
                                                   Index max_levels, Diagnostics& warnings);

/// Reads each column as numbers, whatever else it may be. `fitted` is empty, or has for each the
/// format that a fit found.
[[nodiscard]] std::vector<TypedColumn> read_as_numbers(const TableBody& table, Positions positions,
                                                       std::span<const NumberColumn> fitted,
                                                       Diagnostics& warnings);

/// Reads each column as a category, or as cut text if it has far more than `max_levels`.
[[nodiscard]] std::vector<TypedColumn> read_as_levels(const TableBody& table, Positions positions,
                                                      LetterCase letters,
                                                      Index max_levels = Table::max_rows);

/// A warning for levels that are partly numbers, and may be a measurement with many gaps.
[[nodiscard]] std::optional<Diagnostic> mixture_in(const TableBody& table, const Column& text);

/// Makes gaps of these values, and adds them to the column's format.
void blank(TypedColumn& column, std::span<const double> codes);

}  // namespace posterity
