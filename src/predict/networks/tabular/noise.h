// What the known rows' errors show of the noise that the network misses.
#pragma once

#include <optional>

#include "predict/networks/tabular/network.h"

namespace posterity {

/// The network judges a row's noise by the rows near it in the forest, which are near in what moves
/// the mean. A level that only has more noise escapes it. So the size of the known rows' errors is
/// regressed on their inputs, and where that finds much more than usual, no answer may be narrower.
class NoiseLimits {
 public:
  NoiseLimits() = default;
  /// It widens no answer unless the regression predicts rows that it has not seen.
  NoiseLimits(const TabularNetwork& network, const TableEncoder& table, const ContextCache& cache);

  void apply(const Opinions& opinions, EncodedQueries& queries) const;

  void store(Archive& archive, Index terms);

 private:
  std::vector<float> slopes_;  ///< Of the logarithm of the errors' size, in the first terms.
  float usual_deviation_ = 0;
  std::optional<float> upper_reach_;  ///< For a target whose warp acts as a logarithm.
};

}  // namespace posterity
