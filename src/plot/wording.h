// Numbers and tables as people read them.
#pragma once

#include <string>
#include <vector>

namespace posterity {

/// "42%", with "<1%" and ">99%" for shares that rounding would make look exact.
[[nodiscard]] std::string percent(double share);

/// The same for a probability from a network, which is never exactly 0 or 1, however it rounds.
[[nodiscard]] std::string chance(double probability);

/// `value` down to the decimal place of `resolution`; a dash for NaN.
[[nodiscard]] std::string rounded(double value, double resolution);

/// Rows of cells, none longer than the first.
using Grid = std::vector<std::vector<std::string>>;

/// The grid after a blank line, for a terminal 100 characters wide. The first column labels the
/// rows, and is repeated when the others need several blocks.
[[nodiscard]] std::string lay_out(const Grid& grid);

}  // namespace posterity
