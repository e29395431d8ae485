// The inside of a Table: the file's text and where each row starts. Cells are never copied out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "posterity/table.h"
#include "table/fields.h"

namespace posterity {

struct TableBody {
  std::string source;
  ReadOptions options;
  std::string text;  ///< UTF-8, in which every line ends with a line feed.
  char separator = ',';
  std::vector<std::string> header;  ///< One cell per column as written; empty without a header.
  std::vector<std::string> names;
  std::vector<std::size_t> row_starts;
  Index footer_lines = 0;  ///< Those that were found and cut from `text`.
  std::vector<std::string> warnings;

  [[nodiscard]] Index rows() const { return std::ssize(row_starts); }
  [[nodiscard]] Index columns() const { return std::ssize(names); }
  [[nodiscard]] FieldReader row(Index i) const {
    return {std::string_view(text).substr(row_starts[i]), separator};
  }
  [[nodiscard]] Field field(Index i, Index column) const;

  /// Counts from 1, in time proportional to `offset`: for messages only.
  [[nodiscard]] Index line_at(std::size_t offset) const;
  /// `file.csv, line 7`
  [[nodiscard]] std::string place(std::size_t offset) const;
  /// `file.csv, line 7, column "mass"`
  [[nodiscard]] std::string place(Index i, Index column) const;
};

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Threads take rows in blocks of about this many cells: some milliseconds of work.
inline constexpr Index cells_per_block = 100'000;

}  // namespace posterity
