// The inside of a Table, whichever its source.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "posterity/table.h"
#include "table/tally.h"

namespace posterity {

/// A column as its source gives it.
struct StoredColumn : Column {
  Tally tally = {};     ///< For numbers.
  char decimal = '.';   ///< By which a number such as 1,234 was read.
  bool is_cut = false;  ///< Text with too many spellings, of which this has only the first rows.
};

/// Positions of columns in a table, rising.
using Positions = std::span<const Index>;

class TableBody {
 public:
  TableBody(std::string source, ReadOptions options)
      : source(std::move(source)), options(std::move(options)) {}
  virtual ~TableBody() = default;

  [[nodiscard]] static const TableBody& of(const Table& table) { return *table.body_; }
  /// Throws InputError if it has no rows, or too many cells.
  [[nodiscard]] static Table wrap(std::shared_ptr<const TableBody> body);

  [[nodiscard]] virtual Index rows() const = 0;
  [[nodiscard]] Index columns() const { return std::ssize(names); }
  [[nodiscard]] virtual std::string cell(Index row, Index column) const = 0;

  /// The columns with their types, as far as the source states them. Delimited text gives numbers
  /// where it has nothing else, with `decimal` for those like 1,234, and otherwise text as `spell`.
  [[nodiscard]] virtual std::vector<StoredColumn> fetch(Positions positions, Index most_spellings,
                                                        std::optional<char> decimal) const = 0;
  /// The columns as levels, one for each spelling, where only an empty cell is a gap.
  [[nodiscard]] virtual std::vector<StoredColumn> spell(Positions positions,
                                                        Index most_spellings) const = 0;
  /// Whether a column from `fetch` holds numbers that say less, or more, than its cells do.
  [[nodiscard]] virtual bool loses_spelling(const StoredColumn& /*column*/) const { return false; }
  /// The same table with only these rows, which messages still find where they were.
  [[nodiscard]] virtual std::shared_ptr<const TableBody> only(
      std::span<const Index> rows) const = 0;

  /// Its line or row alone. This may take a pass over the table, so it is for messages only.
  [[nodiscard]] virtual Place place_of_row(Index row) const = 0;
  [[nodiscard]] Place place(Index row, Index column) const;
  /// For a fault in a row that may be no row at all: adds the advice on how to leave it out.
  virtual void advise_on_row(Index /*row*/, Diagnostic& /*fault*/) const {}

  /// Sets `names` from `header`, with a warning for each that is repeated.
  void name_columns(Index count);

  std::string source;
  ReadOptions options;
  std::vector<std::string> header;  ///< One cell per column as written; empty without a header.
  std::vector<std::string> names;
  Diagnostics warnings;
  /// Of delimited text. It hints at the decimal mark, and a comma means no hint of a decimal comma.
  char separator = ',';
  bool writes_na = false;      ///< Whether the table shows that its gaps are spelled NA.
  bool writes_points = false;  ///< Whether it shows that its decimal mark is a point.
};

/// Threads take rows in blocks of about this many cells: some milliseconds of work.
inline constexpr Index cells_per_block = 100'000;

}  // namespace posterity
