// Works out from the top of a file its separator, its header and where its rows start.
#pragma once

#include <string>
#include <vector>

#include "io/csv/text_table.h"

namespace posterity {

struct Layout {
  char separator = ',';
  Index columns = 0;
  std::vector<std::string> header;  ///< One cell per column, or none.
  std::size_t first_row = 0;        ///< An offset into the text.
  Diagnostics warnings;
  bool writes_na = false;  ///< As in `TableBody`.
  bool writes_points = false;
};

/// Uses the table's source, options and text. Throws InputError if the header does not fit the
/// rows.
[[nodiscard]] Layout find_layout(const TextTable& table);

}  // namespace posterity
