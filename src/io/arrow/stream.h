#pragma once

#include <string>
#include <vector>

#include "posterity/table.h"

namespace posterity {

/// Reads a stream to its end, and leaves it for the caller to release. A stream of plain arrays
/// gives one column. Throws InputError, naming `source`, if the stream fails or passes a table's
/// limits.
[[nodiscard]] std::vector<Column> columns_of(ArrowArrayStream& stream, const std::string& source);

}  // namespace posterity
