// A clustering for programs to read: as JSON, and as columns to add to a table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "posterity/report.h"

namespace posterity {

using Imputed = std::optional<std::vector<ImputedCell>>;

/// One JSON object on one line; docs/cluster.md lists its keys. Rows are written as they are made.
/// `more_members` is JSON text, with a comma before each member.
void write_json(const Findings& findings, const Imputed& imputed, double seconds,
                std::string_view more_members, const TextSink& sink);

/// `cluster`, the probabilities, `outlier`, and a few columns for each column with imputed cells.
/// They borrow from both arguments.
[[nodiscard]] std::vector<AddedColumn> result_columns(const Findings& findings,
                                                      const Imputed& imputed);

}  // namespace posterity
