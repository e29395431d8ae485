#pragma once

#include "predict/posterior.h"

namespace posterity {

/// Throws InputError for a sampler's option that is out of range, or that `options.engine` does
/// not read. The engine may be `pfn`.
void check_sampler_options(const PredictOptions& options);

/// Runs `options.engine`, which is not `pfn`, on finite data of the prior's task. Throws InputError
/// for an engine that does not suit the prior, an option that it does not read, or too many rows.
[[nodiscard]] std::unique_ptr<Posterior> run_reference(const FunctionPrior& prior,
                                                       const DataSet& known,
                                                       const PredictOptions& options);

}  // namespace posterity
