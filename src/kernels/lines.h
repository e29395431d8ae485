#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace posterity {

/// From the line at `start` on, adds the offset of each line to `starts` for as long as it has no
/// quote and exactly `separators` separators. Returns the offset of the first line that it did not
/// add, which may also be a fitting one among the last 64 bytes.
[[nodiscard]] std::size_t index_plain_lines(std::string_view text, std::size_t start,
                                            char separator, std::size_t separators,
                                            std::vector<std::size_t>& starts);

}  // namespace posterity
