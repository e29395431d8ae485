// Copies of a row, as oversampling or a joined file makes them, tell no more than the row does.
#pragma once

#include "posthoc/passes.h"

namespace posterity::posthoc {

struct DistinctRows {
  Batches data;
  std::int64_t rows = 0;              ///< Of `data`.
  std::int64_t rows_with_copies = 0;  ///< Of the data that was given.
};

/// The first of each row's copies, or all rows where their cells take so few values that chance
/// would repeat them. Returns nothing if that leaves more than `most`, and then reads no further.
[[nodiscard]] std::optional<DistinctRows> distinct_rows(const Batches& data, std::int64_t most);

}  // namespace posterity::posthoc
