#pragma once

#include <optional>

#include "posterity/table.h"

namespace posterity {

/// As `write_csv`, but with the `wanted` separator, if there is one, in place of the table's.
void write_delimited(const Table& table, std::span<const AddedColumn> added, char decimal,
                     std::optional<char> wanted, const TextSink& sink, bool with_header = true);

}  // namespace posterity
