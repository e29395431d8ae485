#pragma once

#include <vector>

#include "posterity/cluster.h"

namespace posterity {

/// A clustering that is sure of the given labels.
inline Clustering sure_of(const std::vector<int>& labels, int clusters) {
  Clustering clustering{
      {labels, Matrix(std::ssize(labels), clusters), std::vector<std::uint8_t>(labels.size())},
      clusters};
  for (Index i = 0; i < std::ssize(labels); ++i) clustering.responsibilities(i, labels[i]) = 1;
  return clustering;
}

}  // namespace posterity
