// Parquet, by Arrow's own library. That is many times the size of core and slow to load, so it
// stays in the program posterity-parquet, which only such a file starts. Of that there are two:
// program/main.cpp on Arrow's C++ library, and python/posterity/_parquet.py on pyarrow.
//
//   posterity-parquet read    takes a Parquet file, and gives its packed columns.
//   posterity-parquet write   takes packed columns and then, if there is one, the Parquet file
//                             that they are added to. It gives a Parquet file.
//   posterity-parquet split FILE   gives the packed columns of each batch of rows in turn.
//   posterity-parquet join FILE    takes packed columns for each of those batches, and gives the
//                                  Parquet file with them added.
//   posterity-parquet check   only shows that it can run.
//
// They use standard input and output. Status 2 means bad input, whose cause is on standard error.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/parquet/packed.h"

namespace posterity {

/// Throws InputError, which says how to get the program, unless it is beside the running one or on
/// the PATH, and works.
void check_parquet_program(const std::string& source);

[[nodiscard]] std::vector<Column> parquet_columns(std::string_view file, const std::string& source);

/// A file with all the columns of `origin`, which may be empty, and then these.
[[nodiscard]] std::string parquet_of(std::span<const PackedColumn> columns,
                                     std::string_view origin);

/// A file's rows in batches of bounded size, unpacked once into a temporary file.
class ParquetBatches {
 public:
  explicit ParquetBatches(const std::filesystem::path& path);
  void for_each(const std::function<void(std::vector<Column>)>& visit) const;

 private:
  std::shared_ptr<class Scratch> packed_;
};

using BatchSink = std::function<void(std::span<const PackedColumn>)>;

/// Sends a file with the columns of `origin`, and then those that `produce` gives to its own sink
/// for each of the batches.
void join_parquet(const std::filesystem::path& origin,
                  const std::function<void(const BatchSink&)>& produce, const TextSink& sink);

/// The narrowest type that holds all the column's values.
[[nodiscard]] std::string narrowest_type(const Column& column);

}  // namespace posterity
