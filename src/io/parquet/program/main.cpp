// The program posterity-parquet on Arrow's C++ library. io/parquet/parquet.h says what it does.
#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <cstdio>

#include "base/files.h"
#include "io/arrow/stream.h"
#include "io/parquet/packed.h"
#include "table/limits.h"

namespace posterity {
namespace {

void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw InputError("cannot take it as Parquet: " + status.message());
}

template <class Value>
Value value_of(arrow::Result<Value> result) {
  check(result.status());
  return result.MoveValueUnsafe();
}

std::shared_ptr<arrow::Table> table_in(std::string_view file) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  parquet::arrow::FileReaderBuilder builder;
  check(
      builder.Open(std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(file)),
                   properties));
  const auto reader = value_of(builder.Build());
  const auto metadata = reader->parquet_reader()->metadata();
  check_table_size(metadata->num_rows(), metadata->schema()->group_node()->field_count(), "");
  auto table = value_of(reader->ReadTable());
  check(table->ValidateFull());
  return table;
}

std::string read(std::string_view file) {
  ArrowArrayStream stream{};
  check(arrow::ExportRecordBatchReader(std::make_shared<arrow::TableBatchReader>(table_in(file)),
                                       &stream));
  std::vector<Column> columns = columns_of(stream, "");
  stream.release(&stream);
  return pack_columns(std::move(columns));
}

/// A gap becomes a null, and any other value what `convert` makes of it.
template <class Builder, class Convert>
std::shared_ptr<arrow::Array> build(Builder builder, const Column& column, const Convert& convert) {
  for (const double value : column.values) {
    check(std::isnan(value) ? builder.AppendNull() : builder.Append(convert(value)));
  }
  return value_of(builder.Finish());
}

std::shared_ptr<arrow::Array> array_of(const Column& column, std::string_view type) {
  const auto times = [](double factor) {
    return [=](double value) { return std::llround(factor * value); };
  };
  if (type == "number") return build(arrow::DoubleBuilder(), column, std::identity());
  if (type == "integer") return build(arrow::Int64Builder(), column, times(1));
  if (type == "boolean")
    return build(arrow::BooleanBuilder(), column, [](double value) { return value != 0; });
  if (type == "date") return build(arrow::Date32Builder(), column, times(1.0 / 86'400));
  if (type == "time") {
    return build(arrow::TimestampBuilder(arrow::timestamp(arrow::TimeUnit::MICRO),
                                         arrow::default_memory_pool()),
                 column, times(1e6));
  }
  if (type == "text") {
    return build(arrow::LargeStringBuilder(), column, [&](double place) -> std::string_view {
      return column.levels[std::llround(place)];
    });
  }
  arrow::StringBuilder levels;
  check(levels.AppendValues(column.levels));
  return value_of(arrow::DictionaryArray::FromArrays(build(arrow::Int32Builder(), column, times(1)),
                                                     value_of(levels.Finish())));
}

std::string write(std::string_view input) {
  const std::vector<PackedColumn> columns = unpack_columns(input);
  std::shared_ptr<arrow::Table> table =
      input.empty()
          ? arrow::Table::Make(arrow::schema(arrow::FieldVector()), arrow::ChunkedArrayVector(),
                               std::ssize(columns.at(0).column.values))
          : table_in(input);
  for (const auto& [column, type] : columns) {
    const std::shared_ptr<arrow::Array> array = array_of(column, type);
    table =
        value_of(table->AddColumn(table->num_columns(), arrow::field(column.name, array->type()),
                                  std::make_shared<arrow::ChunkedArray>(array)));
  }
  const auto file = value_of(arrow::io::BufferOutputStream::Create());
  check(parquet::arrow::WriteTable(
      *table, arrow::default_memory_pool(), file, parquet::DEFAULT_MAX_ROW_GROUP_LENGTH,
      parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build(),
      parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  return value_of(file->Finish())->ToString();
}

}  // namespace
}  // namespace posterity

int main(int count, char** arguments) {
  const std::string_view verb = count == 2 ? arguments[1] : "";
  if (verb == "check") return 0;
  try {
    if (verb != "read" && verb != "write") {
      throw posterity::InputError(
          "This program is for `posterity`, which starts it for a Parquet file.");
    }
    const std::string input = posterity::read_file("-", SIZE_MAX / 2);
    const std::string output = verb == "read" ? posterity::read(input) : posterity::write(input);
    if (std::fwrite(output.data(), output.size(), 1, stdout) == 1 && std::fflush(stdout) == 0)
      return 0;
    std::perror("cannot write a temporary file");
  } catch (const posterity::InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}
