// Works out from the top of a file its separator, its header and where its rows start.
#pragma once

#include <string>
#include <vector>

#include "table/body.h"

namespace posterity {

struct Layout {
  char separator = ',';
  Index columns = 0;
  std::vector<std::string> header;  ///< One cell per column, or none.
  std::size_t first_row = 0;        ///< An offset into the text.
  std::vector<std::string> warnings;
};

/// Uses the table's source, options and text. Throws InputError if the header does not fit the
/// rows.
[[nodiscard]] Layout find_layout(const TableBody& table);

}  // namespace posterity
