// Reads columns as categories.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "table/body.h"

namespace posterity {

enum class LetterCase : std::uint8_t { ignored, kept };

/// The same for all spellings of one level.
[[nodiscard]] std::string level_key(std::string_view text,
                                    LetterCase letters = LetterCase::ignored);

/// The columns at rising `positions` as categories; empty for one with more than `max_levels`.
/// Case is kept in any event where a column shows that it has a meaning.
[[nodiscard]] std::vector<std::optional<Category>> read_categories(
    const TableBody& table, std::span<const Index> positions, Index max_levels,
    LetterCase letters = LetterCase::ignored);

/// The same however many levels they have, by position. All are read in one pass over the rows.
[[nodiscard]] std::map<Index, Category> categories_at(const TableBody& table,
                                                      const std::set<Index>& positions,
                                                      LetterCase letters);
[[nodiscard]] Category category_at(const TableBody& table, Index position, LetterCase letters);

}  // namespace posterity
