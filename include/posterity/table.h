// Tables as people save them: reading one, choosing its measurements, and writing it with results.
// docs/tables.md says how a file is read.
#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/errors.h"
#include "posterity/matrix.h"

struct ArrowArrayStream;

namespace posterity {

/// Whatever is left empty is worked out from the file.
struct ReadOptions {
  std::string encoding = "UTF-8";                   ///< Any name that iconv knows.
  std::optional<char> separator = std::nullopt;     ///< A space stands for any run of spaces.
  std::optional<char> decimal = std::nullopt;       ///< '.' or ','.
  std::optional<bool> header = std::nullopt;        ///< Whether the table starts with column names.
  std::optional<Index> skip = std::nullopt;         ///< The number of lines above the table.
  std::optional<Index> skip_footer = std::nullopt;  ///< And below it, up to the last with text.
  std::vector<std::string> missing = {};            ///< Spellings of missing beyond the usual ones.
  bool keep_codes = false;                          ///< Take -999 and its like as measurements.
  /// A line that has all of these is the header, even if they are numbers.
  std::vector<std::string> expected_names = {};
  std::optional<int> threads = std::nullopt;
  std::optional<std::string> sheet = std::nullopt;  ///< Of a workbook.
};

enum class ColumnType : std::uint8_t {
  number,    ///< A duration is a number of seconds.
  category,  ///< Its levels are taken exactly as they are.
  time,      ///< Seconds since 1970, in UTC.
  text,      ///< What it means, such as 12 for "12 mm", is worked out as for a CSV file's cells.
};

struct Column {
  std::string name;
  ColumnType type = ColumnType::number;
  /// One for each row, with NaN for a gap. For a category or text, a position in `levels`.
  std::vector<double> values = {};
  /// For times that are instants, the one name of their zone, such as "Europe/Berlin" or "+01:00".
  std::vector<std::string> levels = {};
};

/// Named columns of one length. Copies are cheap.
class Table {
 public:
  static constexpr Index max_rows = 100'000'000;
  static constexpr Index max_columns = 100'000;

  /// Reads a .gz, .xlsx or .parquet file as that, and any other, or standard input for "-", as
  /// delimited text. Throws InputError if it is malformed or has no rows.
  [[nodiscard]] static Table read(const std::filesystem::path& path,
                                  const ReadOptions& options = {});
  /// The same for delimited text in memory, which messages call `source`.
  [[nodiscard]] static Table parse(std::string bytes, std::string source,
                                   const ReadOptions& options = {});
  /// For columns whose types are known. Messages count their rows from 0.
  [[nodiscard]] static Table from_columns(std::vector<Column> columns, std::string source,
                                          const ReadOptions& options = {});

  /// Reads Arrow's C stream to its end, and leaves it for the caller to release.
  [[nodiscard]] static Table from_arrow(ArrowArrayStream& stream, const std::string& source,
                                        const ReadOptions& options = {});

  [[nodiscard]] const std::string& source() const;
  [[nodiscard]] Index rows() const;
  /// All different: a nameless third column is "column3", and a second "x" is "x_2".
  [[nodiscard]] const std::vector<std::string>& names() const;
  [[nodiscard]] std::string cell(Index row, Index column) const;
  /// Every column as it is stored. One of delimited text is numbers where that loses nothing and
  /// needs no guess, and otherwise text.
  [[nodiscard]] std::vector<Column> columns() const;

 private:
  friend class TableBody;
  explicit Table(std::shared_ptr<const class TableBody> body) : body_(std::move(body)) {}
  std::shared_ptr<const class TableBody> body_;
};

/// How a column's numbers are written, so that the same column can be read from another table.
struct NumberColumn {
  std::string name;
  std::string unit = {};                   ///< Such as "mm" or "$", if every cell is typed with it.
  std::vector<double> missing_codes = {};  ///< Such as -999.
  double low = NAN;  ///< The range of its values, by which codes and marks in new rows are judged.
  double high = NAN;
  char decimal = '.';
  bool dash_is_zero = false;  ///< As in accounts, where (5.00) is negative.
};

/// A column of repeated values.
struct Category {
  std::string name;
  std::vector<std::string> levels;  ///< In order of first appearance, or as they were declared.
  std::vector<int> codes;           ///< Each row's position in `levels`, or -1 for a missing one.
  Diagnostics warnings = {};
};

/// A table's numbers, and beside them its categories.
struct Measurements {
  Matrix values;  ///< Rows by `columns`, with NaN for a missing cell.
  std::vector<NumberColumn> columns;
  std::vector<Category> categories;
  Diagnostics warnings;  ///< Every guess that was made, and every column left out.
  char decimal = '.';    ///< The decimal mark that the file uses.

  [[nodiscard]] std::vector<std::string> names() const;
};

/// Names match exactly, or else regardless of case and of what stands between words.
struct ColumnChoice {
  std::vector<std::string> columns = {};  ///< Leave empty for every column that is a measurement.
  std::vector<std::string> ignore = {};
};

/// Reads the measurements and categories, leaving out identifiers, dates, free text, and constant
/// and empty columns. Throws InputError for a stray word among numbers, an infinite value, numbers
/// that can be read in two ways, or a table with no measurement.
[[nodiscard]] Measurements choose_columns(const Table& table, const ColumnChoice& choice = {});

/// Reads the columns that were chosen from an earlier table, by name and in that order.
[[nodiscard]] Measurements match_columns(const Table& table, std::span<const NumberColumn> columns);

/// Any column as a category, however many levels it has.
[[nodiscard]] Category read_category(const Table& table, std::string_view name);

struct AddedColumn {
  std::string name;  ///< It gains "_2" if the table has that name already.
  std::function<double(Index)>
      value;                    ///< Of a row; NaN leaves the cell empty. Must be thread-safe.
  bool is_probability = false;  ///< Rounds to six decimals; other values are written in full.
  /// If there are any, the value is a position among these, and the cell gets that text.
  std::vector<std::string> levels = {};
};

/// Receives a text piece by piece, in order.
using TextSink = std::function<void(std::string_view)>;

/// Writes every row and column of `table` and then `added`, in UTF-8 with the table's separator.
/// Text that a spreadsheet would run as a formula gains a leading apostrophe.
void write_csv(const Table& table, std::span<const AddedColumn> added, char decimal,
               const TextSink& sink);

/// The same into a file, whole or not at all, in the format that its extension names. Throws
/// InputError if there is no such format, or the file holds something else than a table.
void write_table(const Table& table, std::span<const AddedColumn> added,
                 const std::filesystem::path& path);

}  // namespace posterity
