// The libtorch twin of predict/networks/tabular/network.h.
#pragma once

#include <span>

#include "predict/networks/tabular/network.h"
#include "train/parameters.h"

namespace posterity {

/// A table whose queries' targets are known.
struct TabularExample {
  TableEncoder table;
  EncodedQueries queries;
  std::vector<int> answers;  ///< Classes, or buckets.
};

/// The first `context` rows are the known ones, and must hold two different targets.
[[nodiscard]] TabularExample make_example(const DataSet& draw, Index context, Random random);

/// Examples by queries: the log of the probability that each answer gets. The examples have equal
/// numbers of classes, of known rows and of queries.
[[nodiscard]] at::Tensor log_chances(const Parameters& parameters, const TransformerShape& shape,
                                     std::span<const TabularExample* const> examples);

}  // namespace posterity
