// The program posterity-parquet on Arrow's C++ library. io/parquet/parquet.h says what it does.
#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <unistd.h>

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

std::string packed(const std::shared_ptr<arrow::Table>& table) {
  ArrowArrayStream stream{};
  check(arrow::ExportRecordBatchReader(std::make_shared<arrow::TableBatchReader>(table), &stream));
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

std::shared_ptr<arrow::Table> with_columns(std::shared_ptr<arrow::Table> table,
                                           std::span<const PackedColumn> columns) {
  for (const auto& [column, type] : columns) {
    const std::shared_ptr<arrow::Array> array = array_of(column, type);
    table =
        value_of(table->AddColumn(table->num_columns(), arrow::field(column.name, array->type()),
                                  std::make_shared<arrow::ChunkedArray>(array)));
  }
  return table;
}

std::unique_ptr<parquet::arrow::FileWriter> writer_for(const arrow::Schema& schema) {
  return value_of(parquet::arrow::FileWriter::Open(
      schema, arrow::default_memory_pool(),
      value_of(arrow::io::FileOutputStream::Open(STDOUT_FILENO)),
      parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build(),
      parquet::ArrowWriterProperties::Builder().store_schema()->build()));
}

/// A full disk is no fault of the input.
void check_written(const arrow::Status& status) {
  if (status.IsIOError()) throw std::runtime_error(status.message());
  check(status);
}

void write(std::string_view input) {
  const std::vector<PackedColumn> columns = unpack_columns(input);
  const auto table =
      with_columns(input.empty() ? arrow::Table::Make(arrow::schema(arrow::FieldVector()),
                                                      arrow::ChunkedArrayVector(),
                                                      std::ssize(columns.at(0).column.values))
                                 : table_in(input),
                   columns);
  const auto writer = writer_for(*table->schema());
  check_written(writer->WriteTable(*table));
  check_written(writer->Close());
}

void print(const std::string& bytes) {
  if (std::fwrite(bytes.data(), bytes.size(), 1, stdout) != 1 || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write a temporary file");
}

void for_each_batch(const std::string& path,
                    const std::function<void(std::shared_ptr<arrow::Table>)>& visit) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  properties.enable_buffered_stream();
  parquet::ArrowReaderProperties lazily;
  lazily.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  check(builder.OpenFile(path, false, properties));
  const auto reader = value_of(builder.properties(lazily)->Build());
  const Index columns = reader->parquet_reader()->metadata()->schema()->group_node()->field_count();
  check_table_size(0, columns, "");
  reader->set_batch_size(batch_rows(columns));
  const auto batches = value_of(reader->GetRecordBatchReader());
  while (const auto batch = value_of(batches->Next())) {
    check(batch->ValidateFull());
    if (batch->num_rows() > 0) visit(value_of(arrow::Table::FromRecordBatches({batch})));
  }
}

void join(const std::string& path) {
  std::unique_ptr<parquet::arrow::FileWriter> writer;
  for_each_batch(path, [&](const std::shared_ptr<arrow::Table>& batch) {
    const auto table = with_columns(batch, read_packed_columns(stdin));
    if (!writer) writer = writer_for(*table->schema());
    check_written(writer->WriteTable(*table));
  });
  if (writer) check_written(writer->Close());
}

void run(const std::vector<std::string>& words) {
  const std::string verb = words.empty() ? "" : words[0];
  if (words.size() == 1 && verb == "check") return;
  if (words.size() == 1 && verb == "read")
    return print(packed(table_in(read_file("-", SIZE_MAX / 2))));
  if (words.size() == 1 && verb == "write") return write(read_file("-", SIZE_MAX / 2));
  if (words.size() == 2 && verb == "split")
    return for_each_batch(words[1], [](const auto& batch) { print(packed(batch)); });
  if (words.size() == 2 && verb == "join") return join(words[1]);
  throw InputError("This program is for `posterity`, which starts it for a Parquet file.");
}

}  // namespace
}  // namespace posterity

int main(int count, char** arguments) {
  try {
    posterity::run({arguments + 1, arguments + count});
    return 0;
  } catch (const posterity::InputError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}
