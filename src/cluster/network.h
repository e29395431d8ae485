// The body of a `ClusterModel`, whichever its architecture.
#pragma once

#include "base/safetensors.h"
#include "posterity/cluster.h"

namespace posterity {

struct ClusterNetwork {
  ClusterNetwork(TensorFile contents, ModelCard trained_for)
      : file(std::move(contents)), card(std::move(trained_for)) {}
  ClusterNetwork(const ClusterNetwork&) = delete;
  ClusterNetwork& operator=(const ClusterNetwork&) = delete;
  virtual ~ClusterNetwork() = default;

  TensorFile file;  ///< The layers borrow its tensors.
  ModelCard card;
};

}  // namespace posterity
