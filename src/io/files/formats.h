// Which format a file's name asks for, and the way to that format's writer.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "table/stated.h"

namespace posterity {

struct TableFormat {
  enum class Kind : std::uint8_t { text, workbook, macro_workbook, parquet, unknown };

  Kind kind = Kind::text;
  bool is_gzipped = false;
  bool has_tabs = false;
};

/// By the extension, in any case. A pipe or a device that has none of ours is text.
[[nodiscard]] TableFormat format_of(const std::filesystem::path& path);

/// Throws InputError if no table can be written under that name.
void check_table_name(const std::filesystem::path& path);
/// Throws InputError if that format cannot take so large a table.
void check_table_fits(const std::filesystem::path& path, Index rows, Index columns);

/// Sends the bytes of `table` and then `added`, in the format for `path`. `decimal` is for text.
void send_table(const Table& table, std::span<const AddedColumn> added, char decimal,
                const std::filesystem::path& path, const TextSink& sink);
/// The same for a table that `write_csv` gives as a header and rows, with commas and decimal
/// points.
void send_csv(const std::function<void(const TextSink&)>& write_csv,
              const std::filesystem::path& path, const TextSink& sink);

/// It keeps its file, from which a Parquet output copies the columns with their own types.
struct ParquetTable : StatedTable {
  using StatedTable::StatedTable;
  std::string file;
};

}  // namespace posterity
