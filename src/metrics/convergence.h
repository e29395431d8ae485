#pragma once

#include "posterity/matrix.h"

namespace posterity {

struct TraceSummary {
  double mean = 0;
  double standard_error = 0;  ///< Of the mean.
  /// sqrt(pooled variance / variance within chains), with each chain cut in halves. It is 1 for a
  /// constant, and infinite if the halves are constant and differ.
  double r_hat = 1;
  /// From the pooled autocorrelations, summed in pairs while those are positive (Geyer's rule).
  double effective_draws = 0;
};

/// Summarises one quantity, given as chains by draws. Each chain needs at least four draws.
[[nodiscard]] TraceSummary summarize(MatrixView draws);

}  // namespace posterity
