// Splits the first records of a file, and finds the separator that splits them best.
#pragma once

#include <vector>

#include "io/csv/text_table.h"

namespace posterity {

struct Record {
  std::size_t start = 0;
  std::size_t end = 0;
  std::vector<Field> fields;  ///< At most one more than a table may have.
  bool follows_gap = false;   ///< A blank line, or one of bare separators, lies right above.

  [[nodiscard]] Index size() const { return std::ssize(fields); }
  [[nodiscard]] Index filled() const {
    return std::ranges::count_if(fields, [](const Field& field) { return !field.text.empty(); });
  }
};

/// The first records of the file, as one separator splits them. Of a run of lines with bare
/// separators, it has only the first.
struct Top {
  char separator = ',';
  std::vector<Record> records;
  Index width = 0;      ///< The commonest number of fields; the earliest such on a tie.
  double agreeing = 0;  ///< The share of records that have it.
};

/// The record as it was typed, without its line end.
[[nodiscard]] std::string_view text_of(const TextTable& table, const Record& record);

/// The records from the offset `start`, where some text must follow.
[[nodiscard]] Top split_by_best_separator(const TextTable& table, std::size_t start);

/// Whether every record is like 31,29: two whole numbers, or one with a decimal comma.
[[nodiscard]] bool could_be_one_column(const Top& top);

}  // namespace posterity
