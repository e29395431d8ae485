// Numbers that stand for a missing value.
#pragma once

#include <vector>

#include "table/numbers.h"

namespace posterity {

struct MissingCodes {
  std::vector<double> evident;
  std::vector<double> possible;  ///< These may as well be measurements.
};

/// The codes in column `j` of `values`. A column from a fit is judged by the fit's range alone, so
/// that a row's reading does not depend on which rows come with it.
[[nodiscard]] MissingCodes find_missing_codes(MatrixView values, Index j,
                                              const ScannedColumn& column);

}  // namespace posterity
