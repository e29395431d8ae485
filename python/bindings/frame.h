// A data frame as a Table, so that its columns are chosen by the same rules as a file's.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "posterity/table.h"

namespace posterity::python {

struct FrameColumn {
  std::string name;
  /// Numbers with NaN for a missing cell, or text with "" for one.
  std::variant<std::span<const double>, std::vector<std::string>> cells;
};

/// Numbers come back from the table to the last bit. Row i is on line i + 2, and messages call the
/// table "X". Of `options`, only those that say what is missing and how many threads to use count.
[[nodiscard]] Table to_table(std::span<const FrameColumn> columns, Index rows, ReadOptions options,
                             const std::function<void()>& poll);

}  // namespace posterity::python
