// How columns pass to and from the program posterity-parquet: a line of JSON with the number of
// "rows" and each column's "name", "type" and "levels", and then the values of each column as
// doubles.
#pragma once

#include <cstdio>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/table.h"

namespace posterity {

struct PackedColumn {
  Column column;
  /// "number", "category", "time" or "text", or one of the narrower types that Parquet has for
  /// them: "integer", "boolean" and "date".
  std::string type;
};

[[nodiscard]] std::string pack_columns(std::span<const PackedColumn> columns);
/// Each column goes with its own type.
[[nodiscard]] std::string pack_columns(std::vector<Column> columns);

/// Takes the columns from the start of `bytes`, and leaves what follows them. Throws InputError if
/// they are malformed or cut short.
[[nodiscard]] std::vector<PackedColumn> unpack_columns(std::string_view& bytes);

/// The same for the next packed columns in a file, or none at its end.
[[nodiscard]] std::vector<PackedColumn> read_packed_columns(std::FILE* file);

/// The rows in a batch of a file with so many columns. python/posterity/_parquet.py has its own.
[[nodiscard]] constexpr Index batch_rows(Index columns) { return 1 + 1'000'000 / (columns + 8); }

}  // namespace posterity
