// From a table and its results to a file, by the format that its name gives.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/context.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "io/csv/write.h"
#include "io/files/formats.h"
#include "io/files/parts.h"
#include "io/parquet/parquet.h"
#include "io/workbook/write.h"
#include "io/zip/gzip.h"
#include "table/names.h"

namespace posterity {
namespace {

/// Under names that the table does not have yet.
std::vector<Column> result_values(const Table& table, std::span<const AddedColumn> added) {
  std::vector<std::string> names = table.names();
  for (const AddedColumn& column : added) names.push_back(column.name);
  names = make_distinct(std::move(names));
  std::vector<Column> columns;
  for (const AddedColumn& result : added) {
    Column column{names[table.names().size() + columns.size()],
                  result.levels.empty() ? ColumnType::number : ColumnType::text,
                  std::vector<double>(table.rows()), result.levels};
    for (Index i = 0; i < table.rows(); ++i) column.values[i] = result.value(i);
    columns.push_back(std::move(column));
  }
  return columns;
}

std::string as_workbook(const Table& table, std::span<const AddedColumn> added) {
  std::vector<Column> columns = table.columns();
  const std::vector<std::string>& header = TableBody::of(table).header;
  for (std::size_t j = 0; j < header.size(); ++j) columns[j].name = header[j];
  std::ranges::move(result_values(table, added), std::back_inserter(columns));
  return workbook_of(columns);
}

std::string as_parquet(const Table& table, std::span<const AddedColumn> added) {
  const auto* origin = dynamic_cast<const ParquetTable*>(&TableBody::of(table));
  std::vector<PackedColumn> columns;
  const auto add = [&](Column& column, bool is_fraction) {
    std::string type = is_fraction ? "number" : narrowest_type(column);
    columns.push_back({std::move(column), std::move(type)});
  };
  if (origin == nullptr) {
    for (Column& column : table.columns()) add(column, false);
  }
  std::vector<Column> results = result_values(table, added);
  for (std::size_t k = 0; k < results.size(); ++k) add(results[k], added[k].is_probability);
  return parquet_of(columns, origin != nullptr ? origin->file : std::string_view());
}

void write_text(const Table& table, std::span<const AddedColumn> added, char decimal,
                TableFormat format, const TextSink& sink, bool with_header) {
  // A table that states its numbers writes them with a point.
  if (dynamic_cast<const StatedTable*>(&TableBody::of(table)) != nullptr) decimal = '.';
  write_delimited(table, added, decimal, format.has_tabs ? std::optional('\t') : std::nullopt, sink,
                  with_header);
}

void check_format_is_known(const std::filesystem::path& path) {
  const TableFormat::Kind kind = format_of(path).kind;
  if (kind != TableFormat::Kind::unknown && kind != TableFormat::Kind::macro_workbook) return;
  throw InputError(Diagnostic("unknown_format", "a table cannot be written in that format.",
                              {.source = path.string()})
                       .advise("End the name with .csv, .tsv, .txt, .csv.gz, .xlsx or .parquet."));
}

}  // namespace

void check_table_name(const std::filesystem::path& path) {
  check_format_is_known(path);
  if (format_of(path).kind == TableFormat::Kind::parquet) check_parquet_program(path.string());
}

void check_table_fits(const std::filesystem::path& path, Index rows, Index columns) {
  if (format_of(path).kind == TableFormat::Kind::workbook) check_sheet_size(rows, columns);
}

void send_table(const Table& table, std::span<const AddedColumn> added, char decimal,
                const std::filesystem::path& path, const TextSink& sink) {
  const TableFormat format = format_of(path);
  if (format.kind == TableFormat::Kind::workbook) return sink(as_workbook(table, added));
  if (format.kind == TableFormat::Kind::parquet) return sink(as_parquet(table, added));
  const auto write = [&](const TextSink& to) {
    write_text(table, added, decimal, format, to, true);
  };
  format.is_gzipped ? gzip(write, sink) : write(sink);
}

bool can_send_parts(const std::filesystem::path& input, const std::filesystem::path& output) {
  using enum TableFormat::Kind;
  const TableFormat::Kind kind = format_of(output).kind;
  return kind == text || (kind == parquet && format_of(input).kind == parquet);
}

void send_parts(const TableParts& parts, const std::function<void(const PartSink&)>& produce,
                bool are_whole, const std::filesystem::path& path, const TextSink& sink) {
  const TableFormat format = format_of(path);
  if (format.kind == TableFormat::Kind::parquet) {
    const auto results = [&](const BatchSink& take) {
      produce([&](const Table& part, std::span<const AddedColumn> added, char /*decimal*/) {
        std::vector<PackedColumn> columns;
        for (Column& column : result_values(part, added)) {
          const AddedColumn& kind = added[columns.size()];
          const char* number = are_whole && !kind.is_probability ? "integer" : "number";
          columns.push_back({std::move(column), kind.levels.empty() ? number : "text"});
        }
        take(columns);
      });
    };
    return join_parquet(parts.path(), results, sink);
  }
  const auto write = [&](const TextSink& to) {
    bool is_first = true;
    produce([&](const Table& part, std::span<const AddedColumn> added, char decimal) {
      write_text(part, added, decimal, format, to, std::exchange(is_first, false));
    });
  };
  format.is_gzipped ? gzip(write, sink) : write(sink);
}

void send_csv(const std::function<void(const TextSink&)>& write_csv,
              const std::filesystem::path& path, const TextSink& sink) {
  const TableFormat format = format_of(path);
  if (format.kind == TableFormat::Kind::text && !format.has_tabs) {
    return format.is_gzipped ? gzip(write_csv, sink) : write_csv(sink);
  }
  std::string text;
  write_csv([&](std::string_view piece) { text += piece; });
  const ReadOptions exactly{
      .separator = ',', .decimal = '.', .header = true, .skip = 0, .skip_footer = 0};
  send_table(Table::parse(std::move(text), path.string(), exactly), {}, '.', path, sink);
}

void write_table(const Table& table, std::span<const AddedColumn> added,
                 const std::filesystem::path& path) {
  check_format_is_known(path);
  check_replaceable(path, FileKind::table);
  AtomicFile file(path);
  send_table(table, added, '.', path, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

}  // namespace posterity
