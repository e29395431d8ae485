#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "table/body.h"

namespace posterity {

/// The table in the sheet that the options name, or else in the only one that has a table. Titles,
/// headers and summaries are found as in delimited text, and each cell keeps the type that it has.
[[nodiscard]] std::shared_ptr<const TableBody> read_workbook(std::string_view file,
                                                             const std::string& source,
                                                             const ReadOptions& options);

}  // namespace posterity
