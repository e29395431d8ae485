// The sheets of an .xlsx file and their cells, before anything is said about where a table lies.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/workbook/number_formats.h"
#include "io/zip/zip.h"
#include "posterity/matrix.h"

namespace posterity {

inline constexpr Index max_sheet_rows = 1'048'576;
inline constexpr Index max_sheet_columns = 16'384;

struct SheetCell {
  enum class Kind : std::uint8_t { number, time, clock, boolean, text, error, unstored };

  std::int32_t column = 0;  ///< From 0.
  Kind kind = Kind::number;
  double value = 0;  ///< Seconds for a time or a clock, and for text a place among the `strings`.
};

struct SheetRow {
  Index number = 0;              ///< From 1.
  std::vector<SheetCell> cells;  ///< Those that hold something, from left to right.
};

/// Merged cells of several rows, whose value only the first holds.
struct MergedRows {
  std::int32_t column;
  Index first;
  Index last;
};

struct Sheet {
  std::vector<SheetRow> rows;  ///< Those that hold something, from the top.
  std::vector<MergedRows> merged;
};

/// It borrows the file's bytes. All throws InputError with a cause, for the caller to name the
/// file.
class Workbook {
 public:
  struct SheetEntry {
    std::string name;
    std::string part;
    bool is_hidden = false;
  };

  explicit Workbook(std::string_view file);

  /// Those with cells, and so no charts.
  [[nodiscard]] const std::vector<SheetEntry>& sheets() const { return sheets_; }
  /// Reads a sheet until it has more than `most_rows` rows that hold something.
  [[nodiscard]] Sheet read(const SheetEntry& sheet, Index most_rows = max_sheet_rows);
  /// The texts of all the cells that were read.
  [[nodiscard]] const std::vector<std::string>& strings() const { return strings_; }

 private:
  class SheetReader;

  void read_strings(const std::string& part);
  void read_styles(const std::string& part);

  ZipReader zip_;
  std::vector<SheetEntry> sheets_;
  std::vector<std::string> strings_;
  std::size_t shared_strings_ = 0;
  std::vector<NumberMeaning> styles_;
  bool counts_from_1904_ = false;
};

}  // namespace posterity
