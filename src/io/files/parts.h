// A long file as one table after another, so that memory does not grow with its rows.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "io/parquet/parquet.h"
#include "posterity/table.h"

namespace posterity {

/// How some rows are read depends on rows in other parts, so the table must be read whole. The
/// message says why, as in "it has totals among its rows".
class NeedsWholeTable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using PartVisitor = std::function<void(const Table&)>;

class TableParts {
 public:
  static constexpr std::size_t usual_part_bytes = std::size_t{4} << 20U;

  /// Whether `path` is a regular file of delimited text, gzip or Parquet that is long enough to
  /// gain by it. Text must be in an encoding whose lines end as those of ASCII do.
  [[nodiscard]] static bool suit(const std::filesystem::path& path, const ReadOptions& options);

  TableParts(std::filesystem::path path, ReadOptions options,
             std::size_t part_bytes = usual_part_bytes);

  /// Reads the file anew. Messages count lines and rows from its start, and only the first and last
  /// parts have warnings about its layout. Throws InputError as `Table::read` does, or
  /// NeedsWholeTable.
  void for_each(const PartVisitor& visit) const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  ReadOptions options_;
  std::size_t part_bytes_;
  std::shared_ptr<const ParquetBatches> batches_;
};

/// Whether `send_parts` can write the parts of `input` under that name. A workbook is made in one
/// piece, and the Parquet types of text depend on all its rows.
[[nodiscard]] bool can_send_parts(const std::filesystem::path& input,
                                  const std::filesystem::path& output);

/// Takes a part with its results.
using PartSink = std::function<void(const Table&, std::span<const AddedColumn>, char decimal)>;

/// As `send_table`, for all that `produce` gives to its own sink. `are_whole` says whether results
/// other than probabilities are whole numbers.
void send_parts(const TableParts& parts, const std::function<void(const PartSink&)>& produce,
                bool are_whole, const std::filesystem::path& path, const TextSink& sink);

}  // namespace posterity
