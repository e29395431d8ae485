#pragma once

#include "predict/posterior.h"

namespace posterity {

/// Runs `options.engine`, which is not `pfn`, on finite data of the prior's task. Throws InputError
/// for an engine that does not suit the prior, an option that it does not read, or too many rows.
[[nodiscard]] std::unique_ptr<Posterior> run_reference(const FunctionPrior& prior,
                                                       const DataSet& known,
                                                       const PredictOptions& options);

}  // namespace posterity
