// Where a sparse process's inducing points start.
#pragma once

#include "posterity/posthoc/sparse_gp.h"

namespace posterity::posthoc {

/// Rows to place inducing points among, in a group for each shape: all, or for large data a draw
/// that fills about 256 MB once each has become `row_size` numbers.
[[nodiscard]] std::vector<Batch> inducing_candidates(const Batches& data, std::int64_t row_size,
                                                     Likelihood likelihood,
                                                     const SparseOptions& options);

/// The points that `options` gives, checked against `candidates`, or else new ones among them. The
/// clusters of k-means are those of `x`; an extra tensor gets its mean over the same rows.
/// `outputs` is the network's answer for any row, and gives the device and the number of outputs.
/// The points are tied to the candidates' labels, if they have any, and else to the outputs in
/// turn.
[[nodiscard]] Inducing place_inducing(const Batch& candidates, const at::Tensor& outputs,
                                      const SparseOptions& options);

/// For points from a saved fit. Throws InputError unless each is tied to one of the outputs.
void check_stored_classes(const Inducing& stored, std::int64_t outputs);

/// The size of a typical difference in each element of the rows: one for all, unless they are a
/// table whose columns are plainly in different units.
[[nodiscard]] at::Tensor input_units(const at::Tensor& rows);

/// Over the 50,000 pairs among the first 316 rows, leaving out equal rows; 1 if all are equal.
[[nodiscard]] double median_distance(const at::Tensor& rows);

}  // namespace posterity::posthoc
