// Where a sparse process's inducing points start.
#pragma once

#include "posterity/posthoc/sparse_gp.h"

namespace posterity::posthoc {

/// Rows to place inducing points among: all, or for large data a draw that fills about 256 MB.
[[nodiscard]] Batch inducing_candidates(const Batches& data, Likelihood likelihood,
                                        const SparseOptions& options);

/// The points that `options` gives, checked against `candidates`, or else new ones among them. The
/// clusters of k-means are those of `x`; an extra tensor gets its mean over the same rows.
/// `outputs` is the network's answer for any row, and gives the device and the number of outputs.
[[nodiscard]] Inducing place_inducing(const Batch& candidates, const at::Tensor& outputs,
                                      Likelihood likelihood, const SparseOptions& options);

/// For points from a saved fit. Throws InputError unless each is tied to one of the outputs.
void check_stored_classes(const Inducing& stored, std::int64_t outputs);

/// Over the 50,000 pairs among the first 316 rows, leaving out equal rows; 1 if all are equal.
[[nodiscard]] double median_distance(const at::Tensor& rows);

}  // namespace posterity::posthoc
