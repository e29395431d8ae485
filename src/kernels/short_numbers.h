// Reads the commonest cells of a table, such as 12 and -0.25, several at a time.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace posterity {

struct ShortNumbers {
  static constexpr std::size_t most_cells = 128;
  static constexpr std::size_t most_shapes = 512;
  static constexpr int longest = 9;  ///< Seven digits, a minus and a decimal mark.

  std::array<double, most_cells> values;
  /// Cells have one shape if they differ only in digits, and their first and last digits are zero
  /// alike. Any cell that is not a short number has the shape 0, and no value or length.
  std::array<std::uint64_t, most_cells> shapes;
  std::array<std::uint64_t, most_cells> lengths;
};

/// A short number is a minus or none, digits, and perhaps `decimal` with more digits. It has up to
/// seven digits, and `separator` or a line's end follows. Ten bytes of each cell must be readable.
void read_short_numbers(std::span<const char* const> cells, char decimal, char separator,
                        ShortNumbers& numbers);

}  // namespace posterity
