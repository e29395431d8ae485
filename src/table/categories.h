// Reads columns as categories.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "table/body.h"

namespace posterity {

/// The same for all spellings of one level.
[[nodiscard]] std::string level_key(std::string_view text);

/// The columns at rising `positions` as categories; empty for one with more than `max_levels`.
[[nodiscard]] std::vector<std::optional<Category>> read_categories(const TableBody& table,
                                                                   std::span<const Index> positions,
                                                                   Index max_levels);

}  // namespace posterity
