// From a file to a table, by the format that its name gives.
#include <algorithm>

#include "base/context.h"
#include "base/lower_case.h"
#include "base/text.h"
#include "io/csv/decode.h"
#include "io/csv/read.h"
#include "io/files/formats.h"
#include "io/parquet/parquet.h"
#include "io/workbook/read.h"
#include "io/zip/gzip.h"
#include "table/limits.h"

namespace posterity {

TableFormat format_of(const std::filesystem::path& path) {
  using enum TableFormat::Kind;
  std::filesystem::path name = in_lower_case(path.filename().string());
  const bool is_gzipped = name.extension() == ".gz";
  if (is_gzipped) name = name.stem();
  const std::string extension = name.extension();
  if (extension == ".xlsx") return {is_gzipped ? unknown : workbook, is_gzipped};
  if (extension == ".xlsm") return {is_gzipped ? unknown : macro_workbook, is_gzipped};
  if (extension == ".parquet") return {is_gzipped ? unknown : parquet, is_gzipped};

  // A date or the random end of a temporary file's name is no extension.
  constexpr std::size_t longest_extension = 9;
  const bool names_format =
      extension.size() <= longest_extension && std::ranges::any_of(extension, is_letter);
  std::error_code no_file;
  const bool is_text = !names_format || std::filesystem::is_other(path, no_file) ||
                       is_one_of(extension, ".csv .tsv .tab .txt .dat .data .out .tmp");
  return {is_text ? text : unknown, is_gzipped, is_one_of(extension, ".tsv .tab")};
}

Table Table::read(const std::filesystem::path& path, const ReadOptions& options) {
  check_read_options(options);
  const Context context(options.threads);
  const std::string source = input_name(path);
  const TableFormat format = format_of(path);
  if (format.kind == TableFormat::Kind::workbook ||
      format.kind == TableFormat::Kind::macro_workbook) {
    return TableBody::wrap(
        read_workbook(read_marked_file(path, max_table_bytes, {0, "PK"}), source, options));
  }
  if (format.kind == TableFormat::Kind::parquet) {
    std::string file = read_marked_file(path, max_table_bytes, {0, "PAR"});
    auto table = std::make_shared<ParquetTable>(parquet_columns(file, source), source, options);
    table->file = std::move(file);
    return TableBody::wrap(table);
  }
  Decoder decoder(source, options.encoding);
  const auto watch = [&](std::string_view piece) { decoder.watch(piece); };
  std::string text = decoder.decode(
      format.is_gzipped ? gunzip(read_marked_file(path, max_table_bytes, {0, "\x1F\x8B"}), source,
                                 max_table_bytes, watch)
                        : read_file(path, max_table_bytes, watch));
  return TableBody::wrap(find_grid(std::move(text), decoder.lines(), source, options));
}

}  // namespace posterity
